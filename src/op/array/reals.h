// What the ops on arrays share: finding their fields, and arithmetic on any real type.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "op/operation.h"

namespace stoker {

// The named fields, or with no names the first that batches hold of those of kind array.
std::vector<size_t> array_fields(const Schema& schema, const std::vector<std::string>& names,
                                 std::string_view owner);

// The same tensor if it is float32 or float64, and otherwise a float32 copy.
Tensor as_reals(Tensor values);

// Replaces `values` with what `compute(in, out, count)` makes of them, in float64 if they are and
// otherwise in float32. `in` and `out` may be the same.
template <class Compute>
void compute_reals(Tensor& values, const Compute& compute) {
  const Tensor in = as_reals(std::exchange(values, {}));
  // Memory that only this sample holds is reused, which keeps it in the cache.
  values = in.owner.use_count() == 1 ? in : Tensor::allocate(in.dtype, in.shape);
  if (in.dtype == DType::float64) {
    compute(in.as<const double>(), values.as<double>(), in.shape.elements());
  } else {
    compute(in.as<const float>(), values.as<float>(), in.shape.elements());
  }
}

}  // namespace stoker
