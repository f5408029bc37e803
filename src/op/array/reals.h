// What the ops on arrays share: finding their fields, and arithmetic on any real type.
#pragma once

#include <array>
#include <cstring>
#include <string>
#include <vector>

#include "op/operation.h"

namespace stoker {

// The named fields. With no names, the chosen ones, or else the first array that batches hold.
std::vector<size_t> array_fields(Binding& binding, const std::vector<std::string>& names);

// The same, for an op that replaces them by compute_reals().
std::vector<size_t> bind_reals(Binding& binding, const std::vector<std::string>& names);

// The same tensor if it is float32 or float64, and otherwise a float32 copy.
inline Tensor as_reals(const Tensor& values) {
  return values.dtype == DType::float64 ? values : as_float32(values);
}

// Replaces a field with what `compute(in, out, count)` makes of it, in float64 if it is and
// otherwise in float32.
template <class Compute>
void compute_reals(Sample& sample, size_t field, const Compute& compute) {
  Tensor& values = sample.fields[field].tensor;
  const Tensor in = as_reals(values);
  values = sample.new_tensor(field, in.dtype, in.shape);
  if (in.dtype == DType::float64) {
    compute(in.as<const double>(), values.as<double>(), in.shape.elements());
  } else {
    compute(in.as<const float>(), values.as<float>(), in.shape.elements());
  }
}

// `out[i] = value(i)`, in blocks that compilers vectorise although `out` may alias the inputs.
template <class T, class Formula>
void fill_by_blocks(T* out, int64_t count, const Formula& value) {
  std::array<T, 16 / sizeof(T)> block;
  const int64_t size = std::ssize(block);
  int64_t done = 0;
  for (; done + size <= count; done += size) {
    for (int64_t i = 0; i < size; ++i) block[i] = value(done + i);
    std::memcpy(out + done, block.data(), sizeof(block));
  }
  for (; done < count; ++done) out[done] = value(done);
}

}  // namespace stoker
