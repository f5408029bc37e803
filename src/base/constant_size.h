#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

namespace stoker {

// Calls `copy` with the element size as a compile-time constant, so that memcpy is inlined.
template <class Copy>
void with_constant_size(int64_t bytes, const Copy& copy) {
  switch (bytes) {
    case 1:
      return copy(std::integral_constant<size_t, 1>());
    case 2:
      return copy(std::integral_constant<size_t, 2>());
    case 4:
      return copy(std::integral_constant<size_t, 4>());
    case 8:
      return copy(std::integral_constant<size_t, 8>());
    default:
      return copy(static_cast<size_t>(bytes));
  }
}

}  // namespace stoker
