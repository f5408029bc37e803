#include "stoker/tensor.h"

#include <cstring>
#include <new>

#include "base/fail.h"

namespace stoker {

std::span<const std::string_view> names(DType /*unused*/) {
  static constexpr std::array<std::string_view, 15> kNames = {
      "bool",  "uint8",   "uint16",   "uint32",  "uint64",  "int8",      "int16",     "int32",
      "int64", "float16", "bfloat16", "float32", "float64", "complex64", "complex128"};
  return kNames;
}

Shape::Shape(std::initializer_list<int64_t> extents) {
  for (const int64_t extent : extents) push_back(extent);
}

int64_t Shape::elements() const {
  int64_t count = 1;
  for (const int64_t extent : *this) count *= extent;
  return count;
}

void Shape::push_back(int64_t extent) {
  if (rank_ == kMaxRank) fail(ErrorKind::shape, "a batch may have at most {} axes", kMaxRank);
  (*this)[rank_++] = extent;
}

Shape Shape::with_leading(int64_t extent) const {
  Shape longer{extent};
  for (const int64_t inner : *this) longer.push_back(inner);
  return longer;
}

Shape Shape::without_leading() const {
  Shape shorter;
  for (int axis = 1; axis < rank_; ++axis) shorter.push_back((*this)[axis]);
  return shorter;
}

std::string Shape::to_string() const {
  std::string text = "(";
  for (int axis = 0; axis < rank_; ++axis) {
    text += fmt::format("{}{}", axis == 0 ? "" : ", ", (*this)[axis]);
  }
  return text + (rank_ == 1 ? ",)" : ")");
}

Tensor Tensor::allocate(DType dtype, const Shape& shape) {
  static constexpr std::align_val_t kAlignment{64};
  Tensor tensor{dtype, shape, nullptr, nullptr};
  tensor.data = static_cast<std::byte*>(::operator new(tensor.size_in_bytes(), kAlignment));
  tensor.owner.reset(tensor.data, [](void* memory) { ::operator delete(memory, kAlignment); });
  return tensor;
}

Tensor Tensor::copy_of(DType dtype, const Shape& shape, const void* values) {
  Tensor tensor = allocate(dtype, shape);
  if (const size_t size = tensor.size_in_bytes(); size > 0) std::memcpy(tensor.data, values, size);
  return tensor;
}

Tensor Tensor::row(int64_t index) const {
  Tensor entry{dtype, shape.without_leading(), data, owner};
  entry.data += static_cast<size_t>(index) * entry.size_in_bytes();
  return entry;
}

}  // namespace stoker
