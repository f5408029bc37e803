#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace stoker {

// The offset of the first byte that is not part of a UTF-8 letter, or else the text's size.
size_t valid_utf8_size(std::string_view text);

// Converts a text file's bytes to UTF-8, from what its byte order mark or else `encoding` says.
// Empty if they need no converting. Throws a decode error that starts with the line.
std::optional<std::string> converted_to_utf8(std::string_view bytes,
                                             const std::optional<std::string>& encoding);

}  // namespace stoker
