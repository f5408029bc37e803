#pragma once

#include "image/program/color.h"

namespace stoker {

// All work in place, on rows that have 32 elements to spare.
struct FloatColorKernels {
  void (*clamp)(float low, float high, float* values, size_t count);

  // Takes a row into the lowest value, the highest value and the sum of each column.
  void (*accumulate)(const float* values, float* lows, float* highs, float* sums, size_t count);

  // These take RGB.
  void (*saturate)(float factor, float low, float high, float* values, size_t pixels);
  void (*change_hsv)(const Hsv& hsv, float white, float* values, size_t pixels);
};

// Null on a CPU without vectors.
const FloatColorKernels* float_color_kernels();

}  // namespace stoker
