#pragma once

#include <cmath>
#include <cstdint>

#include "base/portable.h"

namespace stoker {

// The SplitMix64 finaliser: a bijection in which every input bit reaches every output bit.
STOKER_PORTABLE constexpr uint64_t scramble(uint64_t bits) {
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31);
}

inline constexpr uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;

// One key from several integers. Hashing keeps (seed 1, epoch 0) apart from (seed 0, epoch 1).
template <class... Parts>
STOKER_PORTABLE constexpr uint64_t make_key(Parts... parts) {
  uint64_t key = 0;
  ((key = scramble(key + kGoldenRatio + scramble(static_cast<uint64_t>(parts) + 1))), ...);
  return key;
}

// A counter-based generator: the n-th draw depends on the key and n alone. The distributions are
// spelled out because those of the standard library differ between its implementations.
class Rng {
 public:
  STOKER_PORTABLE explicit constexpr Rng(uint64_t key) : key_(key) {}

  STOKER_PORTABLE constexpr uint64_t bits() {
    return scramble(key_ ^ scramble(++count_ * kGoldenRatio));
  }

  // In [0, 1).
  STOKER_PORTABLE double uniform() { return static_cast<double>(bits() >> 11) * 0x1p-53; }
  STOKER_PORTABLE double uniform(double low, double high) { return low + (high - low) * uniform(); }
  STOKER_PORTABLE bool chance(double probability) { return uniform() < probability; }

  // In [0, count). The bias is under count / 2^64.
  STOKER_PORTABLE int64_t below(int64_t count) {
    return static_cast<int64_t>((static_cast<__uint128_t>(bits()) * count) >> 64);
  }

  // In [low, high], both ends included.
  STOKER_PORTABLE int integer(int low, int high) {
    return static_cast<int>(low + below(int64_t{high} - low + 1));
  }

  STOKER_PORTABLE double normal() {
    const double radius = std::sqrt(-2 * std::log(1 - uniform()));
    return radius * std::cos(uniform(0, 6.283185307179586));
  }

 private:
  uint64_t key_;
  uint64_t count_ = 0;
};

}  // namespace stoker
