// Detects sub-folders that are not classes, such as train and test, or images and masks.
#pragma once

#include <string>
#include <vector>

namespace stoker {

// A sub-folder of the root that holds samples.
struct TopFolder {
  std::string name;
  int64_t samples = 0;
  std::vector<std::string> groups;  // its sub-folders, if all its samples lie in such folders
};

// What the root looks like and how to open it, in full sentences; empty if `folders` may well be
// classes. `source` is the function that opens it.
std::string describe_other_layout(const std::string& root, const std::vector<TopFolder>& folders,
                                  std::string_view source);

}  // namespace stoker
