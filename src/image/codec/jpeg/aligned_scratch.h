#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace stoker::jpeg {

// Returns space for `count` values, aligned to a cache line. `storage` never shrinks.
template <class T>
T* aligned_scratch(std::vector<T>& storage, size_t count) {
  constexpr size_t kLine = 64;
  if (storage.size() < count + kLine) storage.resize(count + kLine);
  return storage.data() + -reinterpret_cast<uintptr_t>(storage.data()) % kLine / sizeof(T);
}

}  // namespace stoker::jpeg
