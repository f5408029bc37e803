#pragma once

#include <cstddef>
#include <cstdint>

namespace stoker {

inline constexpr int kWeightBits = 14;
inline constexpr int kMaxFixedChannels = 4;

// Rows between two passes have this many elements to spare at their end, for whole vectors.
inline constexpr size_t kRowSlack = 32;

// The weights of a pass along rows: `taps` for each pixel, applied from its offset on.
template <class Weight>
struct RowFilter {
  const int32_t* offsets;  // in elements
  const int32_t* counts;   // of the weights in use; the rest are zero
  const Weight* weights;
  int taps;   // even
  int width;  // even
  int channels;
};

struct ResampleKernels {
  // Filters two 8-bit rows, reading up to taps * channels + 16 bytes from each offset, into a form
  // that only combine_fixed reads. With `rounds`, the results are rounded and clamped to 8 bits.
  void (*filter_fixed)(const RowFilter<int16_t>& filter, bool rounds, const uint8_t* const* rows,
                       int16_t* const* results);
  void (*combine_fixed)(const int16_t* const* rows, const int16_t* weights, int taps, bool rounds,
                        uint8_t* result, size_t count);

  // The same two passes for floats. Every row needs its slack.
  void (*filter_floats)(const RowFilter<float>& filter, const float* row, float* result);
  void (*combine_floats)(const float* const* rows, const float* weights, int taps, float* result,
                         size_t count);
};

// Null on a CPU without vectors.
const ResampleKernels* resample_kernels();

}  // namespace stoker
