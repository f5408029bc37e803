// Entropy data without its stuffing, which is what the Huffman decoders read.
#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <vector>

#include "image/codec/jpeg/header.h"

namespace stoker::jpeg {

// No block takes more bytes than this, even in damaged data.
inline constexpr size_t kMaxBlockBytes = size_t{kBlockSize} * 4;

inline constexpr size_t kUnstuffOverreach = 64;

struct Unstuffed {
  size_t read = 0;
  size_t written = 0;
};

// Copies entropy data without the zero that is stuffed after each 0xFF, until a marker or until
// `count` bytes are read. It may write kUnstuffOverreach extra bytes. For each dropped zero,
// `stuffings` receives `first_offset` plus the offset of the next byte in the copy.
Unstuffed unstuff(std::span<const uint8_t> source, size_t count, uint8_t* copy,
                  std::vector<uint32_t>* stuffings = nullptr, size_t first_offset = 0);

// Copies the scan at the start of `source`, which has `intervals` restart intervals, to `data`
// after the last of `interval_ends`, and adds the end of each interval to those. Returns the number
// of bytes read, or nothing if a restart marker is missing.
std::optional<size_t> unstuff_scan(std::span<const uint8_t> source, size_t intervals, uint8_t* data,
                                   std::vector<uint32_t>& interval_ends,
                                   std::vector<uint32_t>* stuffings = nullptr);

// Returns the data from bit `position` on. At least the top 57 bits are valid.
inline uint64_t bits_at(const uint8_t* data, uint32_t position) {
  uint64_t word = 0;
  std::memcpy(&word, data + position / 8, sizeof word);
  if constexpr (std::endian::native == std::endian::little) word = __builtin_bswap64(word);
  return word << (position % 8);
}

}  // namespace stoker::jpeg
