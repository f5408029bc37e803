// Lanes that only find where blocks end.
#pragma once

#include <cstdint>
#include <span>

#include "image/codec/jpeg/lanes.h"

namespace stoker::jpeg {

inline constexpr size_t kSkimmingLanes = 4;

// Lanes skim a window of blocks at a time, which must start an MCU. They look at its end only once
// a refill, and so may start a few blocks more.
inline constexpr size_t kLongestSkimWindow = 192;
inline constexpr size_t kMostSkimmedBlocks = kLongestSkimWindow + kStepsPerRefill;

// They check no bounds within a window, so this much must be readable after their data.
inline constexpr size_t kSkimOverreach = kMostSkimmedBlocks * kMaxBlockBytes + 64;

struct SkimLane {
  uint32_t position;  // in bits
  uint32_t place;     // see kSkimPlaces
  uint32_t end_place;
  int task;  // the caller's, as is the next
  size_t first_block;
  uint32_t block_ends[kMostSkimmedBlocks];  // the position after each block of the window

  void open_window(uint32_t start, size_t blocks) {
    position = start;
    place = 0;
    end_place = static_cast<uint32_t>(blocks << kSkimCountShift);
  }
  bool has_filled_window() const { return place >= end_place; }
  std::span<const uint32_t> window() const { return {block_ends, end_place >> kSkimCountShift}; }

  // Goes on after bits that are no code, and returns which of the window's blocks they end.
  uint32_t abandon_block() {
    block_ends[place >> kSkimCountShift] = ++position;
    place += kBlockSize;
    return place >> kSkimCountShift;
  }
};

// Advances the lanes through `data`, which has no stuffing, until one stops, and returns that one.
// It has filled its window, or else is before bits that are no code.
SkimLane& skim_lanes(const HuffmanTables& tables, const uint8_t* data, std::span<SkimLane> lanes);

}  // namespace stoker::jpeg
