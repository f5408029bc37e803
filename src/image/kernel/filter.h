#pragma once

#include <cstddef>
#include <cstdint>

namespace stoker {

// One side of a symmetric filter, from its middle outwards: tap i weighs before[i] + after[i]. The
// weights are in units of 2^-15, and the middle one is halved.
struct SymmetricTaps {
  const int16_t* const* before;
  const int16_t* const* after;
  const int16_t* weights;
  int count;
};

// Rows of int16 hold 8-bit values times 64. They and rows of floats have 32 elements to spare.
struct FilterKernels {
  void (*widen)(const uint8_t* in, int16_t* out, size_t count);
  void (*smooth)(const SymmetricTaps& taps, int16_t* out, size_t count);
  void (*smooth_to_bytes)(const SymmetricTaps& taps, uint8_t* out, size_t count);

  // Sharpens the elements of a row that are `channels`, one pixel, or more from its ends. `sums` is
  // room for a row, and at least 16 elements must be sharpened.
  void (*sharpen)(float factor, const uint8_t* row, ptrdiff_t stride, size_t channels,
                  int16_t* sums, uint8_t* out, size_t count);

  // Adds sigma * noise_at(key, first + i) to each value, and clamps it.
  void (*add_noise)(uint32_t key, uint32_t first, float sigma, float low, float high, float* values,
                    size_t count);

  // Blends two arrays into each other, each keeping `share` of itself. They need no padding.
  void (*mix_bytes)(float share, uint8_t* first, uint8_t* second, size_t count);
  void (*mix_floats)(float share, float* first, float* second, size_t count);
};

// Null on a CPU without vectors.
const FilterKernels* filter_kernels();

}  // namespace stoker
