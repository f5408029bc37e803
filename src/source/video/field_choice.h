#pragma once

#include "source/source.h"

namespace stoker {

// The field that holds video files or names them. Unless it is `asked` for, the fields' names
// decide, and then the first of `rows`. Throws if there is none, or several.
size_t choose_video_field(const Source& source, std::span<const int64_t> rows,
                          const std::optional<std::string>& asked);

// The file in a field that was read, whether its source took it for an image or for bytes.
const Tensor& file_in(const Field& field);

}  // namespace stoker
