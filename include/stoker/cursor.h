#pragma once

#include <cstdint>

namespace stoker {

// A place in the stream of samples that all ranks share.
struct Cursor {
  int64_t epoch = 0;
  int64_t position = 0;  // samples of this epoch that come before, over all ranks

  bool operator==(const Cursor&) const = default;
};

}  // namespace stoker
