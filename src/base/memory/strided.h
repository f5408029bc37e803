// Arrays that belong to someone else, in any memory order, and copying from them.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <span>

#include "base/memory/mapping_guard.h"
#include "stoker/tensor.h"

namespace stoker {

struct StridedArray {
  DType dtype = DType::uint8;
  Shape shape;
  std::array<int64_t, Shape::kMaxRank> strides{};  // in bytes, and of either sign
  const std::byte* data = nullptr;
  bool is_swapped = false;                 // its bytes are in the other order than this machine's
  std::shared_ptr<const void> owner = {};  // keeps the memory alive
  std::shared_ptr<const MappingGuard> guard = {};

  static StridedArray of(const Tensor& tensor);

  // Says that the memory is a mapped file's. Reads then throw if it is lost, and none gives a view.
  void guard_as_mapped(const std::string& path);

  int64_t rows() const { return shape[0]; }
  int64_t row_bytes() const;

  // Whether each row lies in memory just as it would in a Tensor.
  bool has_dense_rows() const;

  // Writes the given rows one after another, dense and in this machine's byte order.
  void gather(std::span<const int64_t> indices, std::byte* target) const;

  // Likewise `count` rows, `step` apart.
  void copy_rows(int64_t first, int64_t count, int64_t step, std::byte* target) const;

  // The same rows as a tensor that does not own its memory, if they lie as a tensor's would.
  std::optional<Tensor> view(int64_t first, int64_t count, int64_t step) const;

  // Views where the layout allows, and otherwise copies.
  Tensor row(int64_t index) const;
  Tensor whole() const;

  // Of the type, the shape and a few of the values.
  uint64_t fingerprint(uint64_t seed) const;
};

}  // namespace stoker
