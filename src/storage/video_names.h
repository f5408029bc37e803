#pragma once

#include <string_view>

namespace stoker {

// Whether a path or an address has a video's ending. The bare ending, as in "mp4", counts too.
bool names_video(std::string_view path);

// Whether a field of bytes with this name is likely to hold video files.
bool is_named_video(std::string_view field);

}  // namespace stoker
