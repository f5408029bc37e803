#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace stoker {

// What a source of boxes learned about its objects when it was opened.
struct ObjectCounts {
  int64_t labelled_zero = 0;
  std::vector<std::string> dropped;  // the image of each object whose box is empty or not finite
};

// Sources that know their ObjectCounts derive from this too.
class CountsObjects {
 public:
  virtual ~CountsObjects() = default;
  virtual const ObjectCounts& object_counts() const = 0;
};

}  // namespace stoker
