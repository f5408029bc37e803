// Views of arrays that stoker does not own, with any strides and byte order.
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
  bool is_swapped = false;                 // its byte order differs from this machine's
  std::shared_ptr<const void> owner = {};  // keeps the memory alive
  std::shared_ptr<const MappingGuard> guard = {};

  static StridedArray of(const Tensor& tensor);

  // Marks the memory as a mapped file. Reads then go through a MappingGuard, and always copy.
  void guard_as_mapped(const std::string& path);

  int64_t rows() const { return shape[0]; }
  int64_t row_bytes() const;

  // Writes the given rows one after another, dense and in this machine's byte order.
  void gather(std::span<const int64_t> indices, std::byte* target) const;

  // The same for `count` rows that are `spacing` rows apart.
  void copy_rows(int64_t first, int64_t count, int64_t spacing, std::byte* target) const;

  // Returns those rows as a tensor that does not own its memory, if they are dense and aligned.
  std::optional<Tensor> view(int64_t first, int64_t count, int64_t spacing) const;

  // These return a view where the layout allows it, and otherwise a copy.
  Tensor row(int64_t index) const;
  Tensor whole() const;

  // Hashes the type, the shape and a few of the values.
  uint64_t fingerprint(uint64_t seed) const;
};

}  // namespace stoker
