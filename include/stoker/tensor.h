#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "stoker/export.h"

namespace stoker {

enum class DType : uint8_t {
  boolean,
  uint8,
  uint16,
  uint32,
  uint64,
  int8,
  int16,
  int32,
  int64,
  float16,
  bfloat16,
  float32,
  float64,
  complex64,
  complex128,
};

// NumPy's names for the types, in the enum's order.
STOKER_API std::span<const std::string_view> names(DType);

constexpr size_t size_of(DType dtype) {
  constexpr std::array<uint8_t, 15> kSizes = {1, 1, 2, 4, 8, 1, 2, 4, 8, 2, 2, 4, 8, 8, 16};
  return kSizes[static_cast<size_t>(dtype)];
}

constexpr bool is_floating(DType dtype) {
  return dtype >= DType::float16 && dtype <= DType::float64;
}

class STOKER_API Shape {
 public:
  static constexpr int kMaxRank = 8;

  Shape() = default;
  Shape(std::initializer_list<int64_t> extents);

  int rank() const { return rank_; }
  int64_t operator[](int axis) const { return extents_[static_cast<size_t>(axis)]; }
  int64_t& operator[](int axis) { return extents_[static_cast<size_t>(axis)]; }
  const int64_t* begin() const { return extents_.data(); }
  const int64_t* end() const { return extents_.data() + rank_; }
  int64_t elements() const;

  void push_back(int64_t extent);
  Shape with_leading(int64_t extent) const;
  Shape without_leading() const;

  // As Python prints it: "(224, 224, 3)".
  std::string to_string() const;

  bool operator==(const Shape&) const = default;

 private:
  std::array<int64_t, kMaxRank> extents_{};
  int rank_ = 0;
};

// A dense, row-major array. Copies share the memory, which lives while any of them does.
struct STOKER_API Tensor {
  DType dtype = DType::uint8;
  Shape shape;
  std::byte* data = nullptr;
  std::shared_ptr<void> owner;  // empty for a view of memory that outlives the tensor

  // Uninitialised, and aligned to 64 bytes.
  static Tensor allocate(DType dtype, const Shape& shape);
  static Tensor copy_of(DType dtype, const Shape& shape, const void* values);

  size_t size_in_bytes() const { return static_cast<size_t>(shape.elements()) * size_of(dtype); }
  std::span<const uint8_t> bytes() const { return {as<uint8_t>(), size_in_bytes()}; }

  std::string_view text() const { return {as<char>(), size_in_bytes()}; }

  // One entry along the leading axis, sharing this tensor's memory.
  Tensor row(int64_t index) const;

  template <class T>
  T* as() const {
    return reinterpret_cast<T*>(data);
  }
};

}  // namespace stoker
