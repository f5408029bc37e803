// The inner loops of entropy decoding. A Huffman stream is a chain in which each look-up waits for
// the last, so several streams, the lanes, take turns and overlap in the processor's pipeline.
#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <span>
#include <utility>
#include <vector>

#include "image/codec/jpeg/huffman_tables.h"

namespace stoker::jpeg {

// As many as x86-64 has registers for.
inline constexpr size_t kDecodingLanes = 3;

// No block is longer, whatever its bits are.
inline constexpr size_t kMaxBlockBytes = size_t{kBlockSize} * 4;

// Lanes check no bounds within a window, so this much must be readable after their data.
inline constexpr size_t kLaneOverreach = kWindowBlocks * kMaxBlockBytes + 64;

struct Lane {
  uint32_t position = 0;            // in bits
  uint32_t place = 0;               // in the window, in coefficients; the lane runs to kWindowEnd
  int16_t* coefficients = nullptr;  // the window's, cleared, in zigzag order
  int task = 0;                     // the caller's
};

// Advances the lanes through `data`, which has no stuffing, until one stops, and returns that one.
// It is at kWindowEnd, or else before bits that are no code. Each DC is written as a difference.
Lane& decode_lanes(const HuffmanTables& tables, const uint8_t* data, std::span<Lane> lanes);

// Calls `run` with the numbers of `count` lanes, so that each count gets a loop of its own.
template <size_t kMost, class Run>
decltype(auto) with_lane_count(size_t count, Run run) {
  if constexpr (kMost > 1) {
    if (count < kMost) return with_lane_count<kMost - 1>(count, run);
  }
  return run(std::make_index_sequence<kMost>());
}

void clear_blocks(int16_t* blocks, size_t count);

inline constexpr size_t kUnstuffOverreach = 64;

struct Unstuffed {
  size_t read = 0;
  size_t written = 0;
};

// Copies entropy data without its stuffed zeros, until a marker or until `count` bytes of `source`
// are read. It may write kUnstuffOverreach bytes more. `stuffings`, if given, gets where in the
// copy each zero was dropped: the offset of the byte after it, plus `first_offset`.
Unstuffed unstuff(std::span<const uint8_t> source, size_t count, uint8_t* copy,
                  std::vector<uint32_t>* stuffings = nullptr, size_t first_offset = 0);

// The stream from bit `position` on, in the top 57 bits or more.
inline uint64_t bits_at(const uint8_t* data, uint32_t position) {
  uint64_t word = 0;
  std::memcpy(&word, data + position / 8, sizeof word);
  if constexpr (std::endian::native == std::endian::little) word = __builtin_bswap64(word);
  return word << (position % 8);
}

}  // namespace stoker::jpeg
