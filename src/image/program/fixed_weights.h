// Fixed-point resize weights for 8-bit images. The CPU and the GPU both round after the horizontal
// pass, so they stay within one grey level of each other only if their weights are equal.
#pragma once

#include "image/program/resample.h"

namespace stoker {

inline constexpr int kWeightBits = 14;
inline constexpr int kPairWeightBits = 8;

// Whether the horizontal filter has at most six taps, all positive, so that weights fit in bytes.
// Neighbouring pixels then also start at most three taps apart, as PairFilter needs.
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
