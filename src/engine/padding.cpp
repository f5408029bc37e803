#include "engine/padding.h"

#include <algorithm>
#include <cstring>

#include "base/half.h"

namespace stoker {
namespace {

template <class T>
void fill_with(const Tensor& tensor, T value) {
  std::fill_n(tensor.as<T>(), tensor.shape.elements(), value);
}

void fill_tensor(const Tensor& tensor, double value) {
  const auto real = static_cast<float>(value);
  if (value == 0) {
    std::memset(tensor.data, 0, tensor.size_in_bytes());
  } else if (tensor.dtype == DType::float16) {
    fill_with(tensor, Float16(real));
  } else if (tensor.dtype == DType::bfloat16) {
    fill_with(tensor, BFloat16(real));
  } else if (tensor.dtype == DType::float32) {
    fill_with(tensor, real);
  } else if (tensor.dtype == DType::float64) {
    fill_with(tensor, value);
  } else if (tensor.dtype == DType::complex64) {
    fill_with(tensor, std::array{real, 0.0F});
  } else if (tensor.dtype == DType::complex128) {
    fill_with(tensor, std::array{value, 0.0});
  } else {
    const auto whole = static_cast<int64_t>(tensor.dtype == DType::boolean ? 1 : value);
    const size_t width = size_of(tensor.dtype);
    if (width == 1) fill_with(tensor, static_cast<uint8_t>(whole));
    if (width == 2) fill_with(tensor, static_cast<uint16_t>(whole));
    if (width == 4) fill_with(tensor, static_cast<uint32_t>(whole));
    if (width == 8) fill_with(tensor, whole);
  }
}

void copy_into_corner(const Tensor& piece, const Tensor& row) {
  if (piece.size_in_bytes() == 0) return;
  if (piece.shape.without_leading() == row.shape.without_leading()) {
    std::memcpy(row.data, piece.data, piece.size_in_bytes());
    return;
  }
  for (int64_t i = 0; i < piece.shape[0]; ++i) copy_into_corner(piece.row(i), row.row(i));
}

}  // namespace

Tensor pad_and_stack(std::span<const Tensor> pieces, double padding, BufferPool& buffers) {
  Shape largest = pieces.front().shape;
  for (const Tensor& piece : pieces) {
    for (int axis = 0; axis < largest.rank(); ++axis) {
      largest[axis] = std::max(largest[axis], piece.shape[axis]);
    }
  }
  Tensor stacked = buffers.lease(pieces.front().dtype, largest.with_leading(std::ssize(pieces)));
  for (int64_t i = 0; i < std::ssize(pieces); ++i) {
    const Tensor row = stacked.row(i);
    if (pieces[i].shape != largest) fill_tensor(row, padding);
    copy_into_corner(pieces[i], row);
  }
  return stacked;
}

Tensor stack_shapes(std::span<const Shape> shapes) {
  Tensor stacked = Tensor::allocate(DType::int64, {std::ssize(shapes), shapes.front().rank()});
  auto* next = stacked.as<int64_t>();
  for (const Shape& shape : shapes) next = std::copy(shape.begin(), shape.end(), next);
  return stacked;
}

Tensor leading_extents(std::span<const Shape> shapes) {
  Tensor extents = Tensor::allocate(DType::int64, {std::ssize(shapes)});
  for (size_t i = 0; i < shapes.size(); ++i) extents.as<int64_t>()[i] = shapes[i][0];
  return extents;
}

Tensor leading_masks(std::span<const Shape> shapes) {
  int64_t longest = 0;
  for (const Shape& shape : shapes) longest = std::max(longest, shape[0]);
  Tensor masks = Tensor::allocate(DType::boolean, {std::ssize(shapes), longest});
  bool* next = masks.as<bool>();
  for (const Shape& shape : shapes) {
    next = std::fill_n(std::fill_n(next, shape[0], true), longest - shape[0], false);
  }
  return masks;
}

}  // namespace stoker
