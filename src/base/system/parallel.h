#pragma once

#include <cstdint>
#include <functional>

namespace stoker {

// Runs work(0) to work(count - 1) on up to `threads` threads, the caller's among them, and can be
// interrupted. If any throw, the exception of the lowest number is rethrown. `after_each` runs on
// the caller's thread alone, with the number finished so far.
void parallel_for(int64_t count, int threads, const std::function<void(int64_t)>& work,
                  const std::function<void(int64_t)>& after_each = {});

}  // namespace stoker
