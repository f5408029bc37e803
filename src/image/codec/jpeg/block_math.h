// The scalar inverse DCT of one block, equal to libjpeg-turbo's default method. The vector kernels
// are tested against it, and the GPU runs it unchanged.
#pragma once

#include <cstddef>
#include <cstdint>

#include "base/portable.h"
#include "image/codec/jpeg/header.h"

namespace stoker::jpeg {

// Converts a zigzag index to row * 8 + column.
STOKER_PORTABLE constexpr int natural_position(int zigzag) {
  const int mirrored = zigzag < kBlockSize / 2 ? zigzag : kBlockSize - 1 - zigzag;
  int diagonal = 0;
  int along = mirrored;
  while (along > diagonal) along -= ++diagonal;
  const int row = diagonal % 2 == 1 ? along : diagonal - along;
  const int position = row * 8 + diagonal - row;
  return mirrored == zigzag ? position : kBlockSize - 1 - position;
}

// The weight of frequency `k` in sample `n` of a transform that gives `side` samples from 8
// frequencies. libjpeg's factorisations round only at the end of a pass, so each equals a matrix of
// integers; this is that matrix.
STOKER_PORTABLE constexpr int idct_weight(int side, int n, int k) {
  constexpr int kEight[4][8] = {{8192, 11363, 10703, 9633, 8192, 6437, 4433, 2260},
                                {8192, 9633, 4433, -2259, -8192, -11362, -10704, -6436},
                                {8192, 6437, -4433, -11362, -8192, 2261, 10704, 9633},
                                {8192, 2260, -10703, -6436, 8192, 9633, -4433, -11363}};
  constexpr int kFour[2][8] = {{16384, 20995, 15137, 7373, 0, -4926, -6270, -4176},
                               {16384, 8697, -15137, -17799, 0, 11893, 6270, -1730}};
  constexpr int kTwo[8] = {32768, 29692, 0, -10426, 0, 6967, 0, -5906};
  const int half = n < side / 2 ? n : side - 1 - n;
  const int weight = side == 8 ? kEight[half][k] : side == 4 ? kFour[half][k] : kTwo[k];
  return half != n && k % 2 == 1 ? -weight : weight;
}

// The bits that the pass down the columns drops, and those that the pass along the rows drops.
STOKER_PORTABLE constexpr int column_shift(int side) {
  return side == 8 ? 11 : side == 4 ? 12 : 13;
}
STOKER_PORTABLE constexpr int row_shift(int side) { return column_shift(side) + 7; }

// If the magnitudes in each column of dequantised coefficients sum to at most this, no build of
// libjpeg-turbo overflows. Only damaged data exceeds it, and then the builds disagree.
inline constexpr int kMaxColumnSum = 2950;

STOKER_PORTABLE inline uint8_t clamp_sample(int value) {
  return static_cast<uint8_t>(value < 0 ? 0 : value > 255 ? 255 : value);
}

// The product wraps, as it does in libjpeg-turbo's vector code.
STOKER_PORTABLE inline int16_t dequantize(int16_t coefficient, int16_t quantizer) {
  return static_cast<int16_t>(coefficient * quantizer);
}

// A block at 1/8 scale. Returns false, as inverse_dct() does, when the value is out of range.
STOKER_PORTABLE inline bool block_mean(int16_t dc, int16_t quantizer, uint8_t* sample) {
  const int value = dc * quantizer;
  *sample = clamp_sample(((value + 4) >> 3) + 128);
  return value >= -kMaxColumnSum && value <= kMaxColumnSum;
}

// Turns 64 dequantised coefficients, in natural order, into kSide x kSide samples (8, 4 or 2).
// Returns false when a column exceeds kMaxColumnSum; such a file is left to libjpeg. The GPU cannot
// fall back to libjpeg, so it skips that check.
template <int kSide, bool kChecksRange = true>
STOKER_PORTABLE inline bool inverse_dct(const int16_t* block, uint8_t* samples, ptrdiff_t stride) {
  int columns[kSide][8] = {};
  STOKER_UNROLL
  for (int column = 0; column < 8; ++column) {
    if (idct_weight(kSide, 0, column) == 0) continue;
    int magnitude = 0;
    STOKER_UNROLL
    for (int k = 0; k < 8; ++k) {
      const int value = block[k * 8 + column];
      magnitude += value < 0 ? -value : value;
    }
    if (kChecksRange && magnitude > kMaxColumnSum) return false;
    STOKER_UNROLL
    for (int n = 0; n < kSide; ++n) {
      int sum = 1 << (column_shift(kSide) - 1);
      STOKER_UNROLL
      for (int k = 0; k < 8; ++k) sum += idct_weight(kSide, n, k) * block[k * 8 + column];
      columns[n][column] = sum >> column_shift(kSide);
    }
  }
  STOKER_UNROLL
  for (int row = 0; row < kSide; ++row) {
    STOKER_UNROLL
    for (int n = 0; n < kSide; ++n) {
      int sum = 1 << (row_shift(kSide) - 1);
      STOKER_UNROLL
      for (int k = 0; k < 8; ++k) sum += idct_weight(kSide, n, k) * columns[row][k];
      samples[row * stride + n] = clamp_sample((sum >> row_shift(kSide)) + 128);
    }
  }
  return true;
}

}  // namespace stoker::jpeg
