// What decoding and skimming have in common.
//
// Within one bit stream each look-up depends on the one before, which leaves most of the processor
// idle. So one thread advances many independent streams together, each in a lane of a vector.
#pragma once

#include <bit>
#include <cstdint>

#include "image/codec/jpeg/huffman_tables.h"

namespace stoker::jpeg {

// Enough to work on some while the entries of the others come from the level 2 cache.
inline constexpr size_t kStreamCount = 24;

// This many bytes must be readable after the streams' data.
inline constexpr size_t kStreamOverreach = 64;

using StreamSet = uint32_t;  // a bit for each stream
using PerStream = uint32_t[kStreamCount];

template <class Visit>
[[gnu::always_inline]] inline void for_each_stream(StreamSet streams, Visit visit) {
  for (; streams != 0; streams &= streams - 1)
    visit(static_cast<size_t>(std::countr_zero(streams)));
}

struct Streams {
  alignas(32) PerStream position = {};  // in bits
  PerStream last = {};   // the coefficient that was reached last, counting on from block to block
  PerStream block = {};  // within the MCU; see BlockMap

  // These mean nothing outside the vector loops.
  PerStream high = {};  // the next bits
  PerStream low = {};
  PerStream next = {};  // the entry or the byte to fetch

  const uint8_t* data = nullptr;  // without stuffing
  uint32_t data_bits = 0;         // a stream that runs past these reads no further

  // Gives back the start of a long code, so that scalar code can read the whole of it.
  void return_to_symbol(size_t stream) {
    if (block[stream] < BlockMap::kFirst + kLongPrefixBits) return;
    block[stream] -= kLongPrefixBits;
    position[stream] -= kLongPrefixBits;
  }
};

}  // namespace stoker::jpeg
