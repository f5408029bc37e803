#include "engine/history_columns.h"

#include <algorithm>
#include <array>

namespace stoker {
namespace {

Tensor value_in(const GeometryHistory& history, ColumnOrigin origin) {
  if (origin == ColumnOrigin::original_size) {
    const std::array<int64_t, 2> sides = {history.original.height, history.original.width};
    return Tensor::copy_of(DType::int64, {2}, sides.data());
  }
  if (origin == ColumnOrigin::flipped) {
    const bool is_flipped = history.is_flipped();
    return Tensor::copy_of(DType::boolean, {}, &is_flipped);
  }
  if (origin == ColumnOrigin::matrix) {
    return as_float32(Tensor::copy_of(DType::float64, {3, 3}, history.forward.m));
  }
  const Box box = history.crop();
  const std::array edges = {box.left, box.top, box.right, box.bottom};
  return as_float32(Tensor::copy_of(DType::float64, {4}, edges.data()));
}

}  // namespace

GeometryHistory final_history(Sample& sample, size_t field) {
  const Program& program = sample.program(field);
  GeometryHistory history =
      sample.fields[field].history.value_or(GeometryHistory::starting_after(program));
  history.follow(program);
  if (history.size != program.size()) {
    fail(ErrorKind::shape,
         "a Python function changed the size of '{}', so its crop and flip are not known.",
         sample.schema->fields[field].name);
  }
  return history;
}

Tensor history_column(ColumnOrigin origin, std::span<const GeometryHistory> rows) {
  Tensor column;
  for (int64_t row = 0; row < std::ssize(rows); ++row) {
    const Tensor value = value_in(rows[row], origin);
    if (row == 0)
      column = Tensor::allocate(value.dtype, value.shape.with_leading(std::ssize(rows)));
    std::copy_n(value.data, value.size_in_bytes(), column.row(row).data);
  }
  return column;
}

}  // namespace stoker
