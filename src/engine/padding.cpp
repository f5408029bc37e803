#include "engine/padding.h"

#include <algorithm>
#include <cstring>

#include "base/constant_size.h"
#include "base/elements.h"

namespace stoker {
namespace {

void fill_tensor(const Tensor& tensor, double value) {
  std::array<std::byte, 16> element{};
  DType real = tensor.dtype;
  if (real >= DType::complex64) real = real == DType::complex64 ? DType::float32 : DType::float64;
  store_number(value, real, element.data());
  if (value == 0) return static_cast<void>(std::memset(tensor.data, 0, tensor.size_in_bytes()));
  with_constant_size(static_cast<int64_t>(size_of(tensor.dtype)), [&](auto size) {
    for (size_t at = 0, end = tensor.size_in_bytes(); at < end; at += size) {
      std::memcpy(tensor.data + at, element.data(), size);
    }
  });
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
  return int64_column(std::ssize(shapes), [&](int64_t row) { return shapes[row][0]; });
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
