#include "engine/history_columns.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace stoker {
namespace {

// How far the whole original would reach above and to the left of the result, in the result's
// pixels. That is SDXL's crop position, whether the flip came before the crop or after it.
std::array<int64_t, 2> crop_top_left(const GeometryHistory& history) {
  const double width = history.original.width;
  const double height = history.original.height;
  Point least = history.forward({0, 0});
  for (const Point corner : {Point{width, 0}, Point{0, height}, Point{width, height}}) {
    const Point moved = history.forward(corner);
    least = {std::min(least.x, moved.x), std::min(least.y, moved.y)};
  }
  return {std::llround(-least.y), std::llround(-least.x)};
}

Tensor value_in(const GeometryHistory& history, ColumnOrigin origin) {
  if (origin == ColumnOrigin::original_size) {
    const std::array<int64_t, 2> sides = {history.original.height, history.original.width};
    return Tensor::copy_of(DType::int64, {2}, sides.data());
  }
  if (origin == ColumnOrigin::crop_top_left) {
    const std::array<int64_t, 2> offsets = crop_top_left(history);
    return Tensor::copy_of(DType::int64, {2}, offsets.data());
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
