#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <span>

#include "base/random.h"

namespace stoker {

// A random permutation of 0 to size - 1 that needs no table, so shuffling takes constant memory.
//
// A Feistel network splits a number into two halves and repeatedly adds a keyed hash of one to the
// other. Each round can be undone, so the network permutes a power-of-two range. A result beyond
// `size` is fed through again until it is in range (cycle walking), which keeps it a permutation.
class Permutation {
 public:
  Permutation(int64_t size, uint64_t key) : size_(static_cast<uint64_t>(size)) {
    const int bits = std::max(static_cast<int>(std::bit_width(size_ - 1)), kFewestBits);
    low_bits_ = bits / 2;
    low_mask_ = (uint64_t{1} << low_bits_) - 1;
    high_mask_ = (uint64_t{1} << (bits - low_bits_)) - 1;
    Rng rng(key);
    for (uint64_t& round_key : keys_) round_key = rng.bits();
    // A Feistel network gives even permutations only; a rotation brings in the odd ones.
    rotation_ = static_cast<uint64_t>(rng.below(size));
  }

  int64_t operator()(int64_t position) const { return into_range(scramble(rotated(position))); }

  // Permutes each position in place. The first loop has no branch, so its iterations overlap.
  void apply(std::span<int64_t> positions) const {
    for (int64_t& position : positions)
      position = static_cast<int64_t>(scramble(rotated(position)));
    for (int64_t& position : positions) position = into_range(static_cast<uint64_t>(position));
  }

 private:
  // Narrower halves mix too slowly for small sizes to come out uniform.
  static constexpr int kFewestBits = 6;

  static uint64_t mix(uint64_t half, uint64_t key) {
    const uint64_t product = (half ^ key) * 0xbf58476d1ce4e5b9;
    return ((product ^ (product >> 32)) * 0x94d049bb133111eb) >> 32;
  }

  uint64_t rotated(int64_t position) const {
    const uint64_t value = static_cast<uint64_t>(position) + rotation_;
    return std::min(value, value - size_);
  }

  uint64_t scramble(uint64_t value) const {
    uint64_t low = value & low_mask_;
    uint64_t high = value >> low_bits_;
    for (size_t round = 0; round < keys_.size(); round += 2) {
      high = (high + mix(low, keys_[round])) & high_mask_;
      low = (low + mix(high, keys_[round + 1])) & low_mask_;
    }
    return (high << low_bits_) | low;
  }

  int64_t into_range(uint64_t value) const {
    while (value >= size_) value = scramble(value);
    return static_cast<int64_t>(value);
  }

  uint64_t size_;
  int low_bits_;
  uint64_t low_mask_;
  uint64_t high_mask_;
  uint64_t rotation_;
  std::array<uint64_t, 8> keys_{};
};

}  // namespace stoker
