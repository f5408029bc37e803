#pragma once

#include <vector>

#include "image/kernel/resample.h"
#include "image/program/resample.h"

namespace stoker {

// The weights of one axis of a resize, in the forms that the kernels take. The kernels make pixels
// in pairs, so an odd last pixel is repeated.
struct AxisWeights {
  std::vector<int32_t> firsts;
  std::vector<int32_t> counts;
  int taps = 0;  // the stride from one pixel's weights to the next's; even
  std::vector<float> real;
  std::vector<int16_t> fixed;
  std::vector<uint8_t> pair_blocks;
  bool has_compact_pairs = false;
  std::vector<PickedBlock> picks;

  // Fills in `firsts`, `counts`, `taps` and `real`.
  void weigh(const Resample& resample, const ResampleAxis& axis, int length);

  // Fills in `firsts`, `counts`, `taps` and `fixed`, which gets two parts of each weight.
  void weigh_exactly(const Resample& resample, const ResampleAxis& axis, int length);

  // Fills in `fixed`, so that each pixel's weights add up to exactly 2^bits.
  void quantize(int bits);

  // Converts `firsts` and fills in `pair_blocks` for a PairFilter. It needs has_byte_weights().
  void make_pairs();

  // Fills in `picks` for a nearest-neighbour row, once `firsts` count bytes. It stays empty if the
  // pixels lie too far apart.
  void make_picks(int length, int pixel_bytes, int input_bytes);

  void count_firsts_in(int32_t unit);

 private:
  std::vector<ExactTaps> windows_;
};

}  // namespace stoker
