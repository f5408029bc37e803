// The inner loop of skimming: interleaved streams, as in streams.h, that only find block ends.
#pragma once

#include <cstdint>

#include "image/codec/jpeg/streams.h"

namespace stoker::jpeg {

inline constexpr size_t kSkimmingStreams = 5;  // x86-64 has enough registers for this many

// A stream skims one window of blocks at a time, which must start an MCU. It checks for the
// window's end only once for each refill, so it may run a few blocks past it.
inline constexpr size_t kLongestSkimWindow = 384;
inline constexpr size_t kMostSkimmedBlocks = kLongestSkimWindow + kLookupsPerRefill + 1;

// Streams check no bounds within a window, so this much must be readable after their data.
inline constexpr size_t kSkimOverreach = kMostSkimmedBlocks * kMaxBlockBytes + 64;

inline constexpr uint32_t kSkimPositionMask = (1 << kSkimPlaceShift) - 1;
static_assert(8 * kSkimOverreach <= kSkimPositionMask);

struct SkimStream {
  SkimState state;
  SkimState end_state;
  const uint8_t* start;   // the byte that the window starts in
  uint32_t start_offset;  // the same, in bits from the start of the data
  int task;               // this and first_block are for the caller's use
  size_t first_block;
  uint32_t states[kMostSkimmedBlocks];  // the lower half of the state after each block

  void open_window(const uint8_t* data, uint32_t position, size_t blocks) {
    state = position % 8;
    end_state = SkimState{blocks} << kSkimCountShift;
    start = data + position / 8;
    start_offset = position - position % 8;
  }
  bool has_filled_window() const { return state >= end_state; }
  size_t window_blocks() const { return end_state >> kSkimCountShift; }

  // The position after one of a full window's blocks.
  uint32_t block_end(size_t block) const {
    return start_offset + (states[block] & kSkimPositionMask);
  }

  // Skips one bit of an invalid code and ends the block. Returns that block's number in the window.
  uint32_t abandon_block() {
    state += 1 + (kBlockSize << kSkimPlaceShift);
    states[state >> kSkimCountShift] = static_cast<uint32_t>(state);
    return static_cast<uint32_t>(state >> kSkimCountShift);
  }
};

// They lie together, so that one register reaches them all.
struct SkimStreams {
  SkimMap map;
  SkimStream streams[kSkimmingStreams];
};

// Advances the first `busy` streams until one stops, and returns its number. It stops when its
// window is full, or before an invalid code.
size_t skim_streams(const HuffmanTables& tables, SkimStreams& all, size_t busy);

// Writes the position after each block of a full window.
void write_block_ends(const SkimStream& stream, uint32_t* ends);

// Advances the predictors of `state` over `mcus` MCUs, given where each of their blocks starts.
// Returns the starts that follow.
const uint32_t* add_dc_differences(const Header& header, const HuffmanTables& tables,
                                   const uint8_t* data, const uint32_t* starts, int mcus,
                                   SeekPoint& state);

}  // namespace stoker::jpeg
