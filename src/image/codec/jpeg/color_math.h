// Chroma upsampling and colour conversion of one pixel, as libjpeg-turbo does them by default. The
// vector kernels are tested against these functions, and the GPU runs them unchanged.
#pragma once

#include <cstdint>

#include "base/portable.h"
#include "image/codec/jpeg/block_math.h"
#include "image/codec/jpeg/crop_plan.h"

namespace stoker::jpeg {

// Along one axis, the second nearest of `count` chroma samples to `pixel`. It is the nearest one
// again at an edge, and where nothing is smoothed.
STOKER_PORTABLE inline int farther_sample(int pixel, int shift, bool smooth, int count) {
  const int nearest = pixel >> shift;
  if (shift == 0 || !smooth) return nearest;
  const int other = pixel % 2 == 0 ? nearest - 1 : nearest + 1;
  return other < 0 || other >= count ? nearest : other;
}

// The rounding bias added before dividing by 16. It alternates, so that errors cancel out.
STOKER_PORTABLE inline int upsampling_bias(const Upsampling& up, int x, int y) {
  if (up.shift_x == 1 && up.shift_y == 1) return x % 2 == 0 ? 8 : 7;
  return (up.shift_x == 1 ? x : y) % 2 == 0 ? 4 : 8;
}

// The chroma of pixel (x, y) of the reduced image. `sample(column, row)` reads the chroma plane.
template <class Sample>
STOKER_PORTABLE inline uint8_t upsampled_chroma(const Upsampling& up, int x, int y, Sample sample) {
  const int near_x = x >> up.shift_x;
  const int near_y = y >> up.shift_y;
  const int far_x = farther_sample(x, up.shift_x, up.smooth, up.plane.width);
  const int far_y = farther_sample(y, up.shift_y, up.smooth, up.plane.height);
  const int near_column = 3 * sample(near_x, near_y) + sample(near_x, far_y);
  const int far_column = 3 * sample(far_x, near_y) + sample(far_x, far_y);
  return static_cast<uint8_t>((3 * near_column + far_column + upsampling_bias(up, x, y)) >> 4);
}

// JFIF's coefficients, in 65536ths.
inline constexpr int kRedFromCr = 91881;
inline constexpr int kGreenFromCb = -22554;
inline constexpr int kGreenFromCr = -46802;
inline constexpr int kBlueFromCb = 116130;

STOKER_PORTABLE inline void ycbcr_to_rgb(int y, int cb, int cr, uint8_t* rgb) {
  constexpr int kHalf = 1 << 15;
  cb -= 128;
  cr -= 128;
  rgb[0] = clamp_sample(y + ((kRedFromCr * cr + kHalf) >> 16));
  rgb[1] = clamp_sample(y + ((kGreenFromCb * cb + kGreenFromCr * cr + kHalf) >> 16));
  rgb[2] = clamp_sample(y + ((kBlueFromCb * cb + kHalf) >> 16));
}

}  // namespace stoker::jpeg
