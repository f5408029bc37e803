#pragma once

#include <vector>

#include "image/kernel/resample.h"
#include "image/program/resample.h"

namespace stoker {

// The weights of one axis of a resize, in the forms that the kernels take. The kernels make pixels
// in pairs, so the last may be repeated.
struct AxisWeights {
  std::vector<int32_t> firsts;
  std::vector<int32_t> counts;
  int taps = 0;  // the room that each pixel's weights have; even
  std::vector<float> real;
  std::vector<int16_t> fixed;
  std::vector<uint8_t> pair_blocks;

  // Fills in all up to `real`.
  void weigh(const Resample& resample, const ResampleAxis& axis, int length);

  // Fills in `fixed`, so that each pixel's weights add up to exactly 2^bits.
  void quantize(int bits);

  // Makes `firsts` and `pair_blocks` those of a PairFilter, if these positive weights suit one.
  bool make_pairs();

  void count_firsts_in(int32_t unit);
};

}  // namespace stoker
