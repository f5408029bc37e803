#pragma once

#include <cstring>

#include "stoker/tensor.h"

namespace stoker {

// Memory that is reused from one image to the next. It is aligned for vectors and starts as zeros,
// so that kernels never read uninitialised values or slow denormals past a row's end.
class Scratch {
 public:
  // The previous content may be lost.
  template <class T = std::byte>
  T* reserve(size_t count) {
    if (count * sizeof(T) > capacity_) {
      capacity_ = count * sizeof(T) + count * sizeof(T) / 4;
      memory_ = Tensor::allocate(DType::uint8, {static_cast<int64_t>(capacity_)});
      std::memset(memory_.data, 0, capacity_);
    }
    return memory_.as<T>();
  }

  bool holds(const std::byte* pointer) const {
    return reinterpret_cast<uintptr_t>(pointer) - reinterpret_cast<uintptr_t>(memory_.data) <
           capacity_;
  }

 private:
  Tensor memory_;
  size_t capacity_ = 0;
};

constexpr size_t round_up(size_t count, size_t multiple) {
  return (count + multiple - 1) / multiple * multiple;
}

}  // namespace stoker
