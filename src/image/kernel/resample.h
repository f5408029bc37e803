#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "image/program/fixed_weights.h"

namespace stoker {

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

// The usual case has a quicker filter: RGB, with a few positive weights in 256ths. It makes two
// pixels from 16 bytes, with a shuffle that puts two taps of each channel side by side, and takes
// each further pair of taps from two pixels on.
struct PairFilter {
  static constexpr int kMaxDistance = 3;  // between the two pixels' first taps
  static constexpr size_t kBlock = 16;

  const int32_t* offsets;  // one for each two pixels
  const uint8_t* blocks;   // for each two pixels, the shuffle and then the weights of each pair
  int taps;                // even
  int width;               // even

  // If all four taps of every two pixels lie within one load, the second pair needs no other.
  bool is_compact;
};

// Makes 16 bytes of a nearest-neighbour row from 32 bytes of the input, with a shuffle of each
// half.
struct PickedBlock {
  static constexpr size_t kBytes = 16;
  static constexpr uint8_t kNone = 0x80;

  uint8_t shuffles[2 * kBytes];
  int32_t source;
  int32_t target;
};

// Up to four 8-bit rows, and where their results go. A result is the value minus 128, in 16-bit
// fixed point. Filters read up to taps * channels + 16 bytes from each offset.
struct FixedRows {
  static constexpr size_t kMost = 4;

  const uint8_t* sources[kMost];  // the last is repeated to fill these
  int16_t* results[kMost];
  size_t count;
  int fraction_bits;  // 8 clamps a value to the range of a byte; 7 leave room for an overshoot
  bool rounds;        // to whole levels
};

// An exact weight is too wide for a 16-bit multiplication, so it is split. Each pair of taps has
// its two high parts, and then its two low parts of this many bits.
inline constexpr int kLowWeightBits = 8;

struct ResampleKernels {
  void (*pick)(std::span<const PickedBlock> blocks, const uint8_t* row, uint8_t* result);

  void (*filter_fixed)(const RowFilter<int16_t>& filter, const FixedRows& rows);
  void (*filter_pairs)(const PairFilter& filter, const FixedRows& rows);  // to 8 fraction bits
  void (*combine_fixed)(const int16_t* const* rows, const int16_t* weights, int taps,
                        int fraction_bits, uint8_t* result, size_t count);

  // The same two passes for ExactTaps. Between them, rows hold whole levels, or OpenCV's 128ths.
  void (*filter_exactly)(const RowFilter<int16_t>& filter, Arithmetic arithmetic,
                         const FixedRows& rows);
  void (*copy_exactly)(const uint8_t* row, int16_t* result, size_t count);
  void (*combine_exactly)(const int16_t* const* rows, const int16_t* weights, int taps,
                          Arithmetic arithmetic, uint8_t* result, size_t count);

  // The same two passes for floats. Every row needs its slack.
  void (*filter_floats)(const RowFilter<float>& filter, const float* row, float* result);
  void (*combine_floats)(const float* const* rows, const float* weights, int taps, float* result,
                         size_t count);
};

// Null on a CPU without vectors.
const ResampleKernels* resample_kernels();

}  // namespace stoker
