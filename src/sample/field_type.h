#pragma once

#include <optional>

#include "stoker/tensor.h"

namespace stoker {

// What is known of a field's values before any sample is read. It holds for every sample, so a
// source or an op leaves out whatever it cannot promise. Images have their channels last here.
struct FieldType {
  static constexpr int64_t kUnknown = -1;  // an extent that may differ between samples

  std::optional<DType> dtype = {};
  std::optional<Shape> shape = {};

  static FieldType of(const Tensor& values) { return {values.dtype, values.shape}; }
  static FieldType scalar(DType dtype) { return {dtype, Shape{}}; }

  // kUnknown if it is, or if there is no such axis. Negative axes count from the last.
  int64_t extent(int axis) const {
    if (!shape) return kUnknown;
    if (axis < 0) axis += shape->rank();
    return axis >= 0 && axis < shape->rank() ? (*shape)[axis] : kUnknown;
  }

  // What holds for a field that may have either type.
  FieldType common_with(const FieldType& other) const {
    FieldType common{dtype == other.dtype ? dtype : std::nullopt};
    if (!shape || !other.shape || shape->rank() != other.shape->rank()) return common;
    common.shape = shape;
    for (int axis = 0; axis < shape->rank(); ++axis) {
      if ((*shape)[axis] != (*other.shape)[axis]) (*common.shape)[axis] = kUnknown;
    }
    return common;
  }

  bool operator==(const FieldType&) const = default;
};

}  // namespace stoker
