// The inner loop of skimming: interleaved streams, as in streams.h, that only find block ends.
#pragma once

#include <cstdint>
#include <span>

#include "image/codec/jpeg/streams.h"

namespace stoker::jpeg {

inline constexpr size_t kSkimmingStreams = 4;

// A stream skims one window of blocks at a time, which must start an MCU. It checks for the
// window's end only once for each refill, so it may run a few blocks past it.
inline constexpr size_t kLongestSkimWindow = 192;
inline constexpr size_t kMostSkimmedBlocks = kLongestSkimWindow + kLookupsPerRefill;

// Streams check no bounds within a window, so this much must be readable after their data.
inline constexpr size_t kSkimOverreach = kMostSkimmedBlocks * kMaxBlockBytes + 64;

struct SkimStream {
  uint32_t position;  // in bits
  uint32_t place;     // see kSkimPlaces
  uint32_t end_place;
  int task;  // this and first_block are for the caller's use
  size_t first_block;
  uint32_t block_ends[kMostSkimmedBlocks];  // the position after each block of the window

  void open_window(uint32_t start, size_t blocks) {
    position = start;
    place = 0;
    end_place = static_cast<uint32_t>(blocks << kSkimCountShift);
  }
  bool has_filled_window() const { return place >= end_place; }
  std::span<const uint32_t> window() const { return {block_ends, end_place >> kSkimCountShift}; }

  // Skips one bit of an invalid code and ends the block. Returns that block's number in the window.
  uint32_t abandon_block() {
    block_ends[place >> kSkimCountShift] = ++position;
    place += kBlockSize;
    return place >> kSkimCountShift;
  }
};

// Advances the streams through unstuffed `data` until one stops, and returns that one. It stops
// when its window is full, or before an invalid code.
SkimStream& skim_streams(const HuffmanTables& tables, const uint8_t* data,
                         std::span<SkimStream> streams);

}  // namespace stoker::jpeg
