// Where the key of a tar member ends, and the name of its feature starts.
//
// WebDataset cuts at the first dot, so that 0001.left.jpg and 0001.right.jpg are one sample. In an
// archive of cat.0.jpg and cat.1.jpg that would make one sample of all the cats. The members' names
// show which is meant.
#pragma once

#include <span>
#include <string>
#include <string_view>

namespace stoker {

enum class TarKeys : uint8_t {
  first_dot,     // "cat" and "0.seg.png"
  after_digits,  // "cat.0" and "seg.png"
  last_dot,      // "cat.0.seg" and "png"
};

// The position of the dot that ends the key in a member's name, or npos.
size_t end_of_key(std::string_view name, TarKeys keys);

// Whether the choice of TarKeys can matter to a member with this feature.
bool has_inner_dot(std::string_view feature);

// From some members' paths, and the features that the user asked for.
TarKeys choose_tar_keys(std::span<const std::string> paths, std::span<const std::string> wanted);

}  // namespace stoker
