// How 8-bit images' rows are weighed in fixed point. The CPU and the GPU both round a row to whole
// levels before resizing columns, so they stay within a level only if their weights are the same.
#pragma once

#include "image/program/resample.h"

namespace stoker {

inline constexpr int kWeightBits = 14;
inline constexpr int kPairWeightBits = 8;

// Whether RGB rows have at most six taps, all positive, whose weights can be single bytes.
STOKER_PORTABLE inline bool has_byte_weights(const Resample& resample) {
  return !overshoots(resample.filter) && resample.x.scale < 2.99;
}

// Rounds one pixel's weights, in turn, so that they add up to exactly 2^bits.
class WeightRounder {
 public:
  STOKER_PORTABLE explicit WeightRounder(int bits)
      : one_(static_cast<float>(1 << bits)), running_(one_ + 0.5F), given_(1 << bits) {}

  // It rounds the running sum, which is kept positive so that a cast rounds down.
  STOKER_PORTABLE int next(float weight) {
    running_ += weight * one_;
    const int before = given_;
    given_ = static_cast<int>(running_);
    return given_ - before;
  }

 private:
  float one_;
  float running_;
  int given_;
};

}  // namespace stoker
