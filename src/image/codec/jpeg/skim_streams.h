// The inner loop of skimming: streams that only find where blocks end.
#pragma once

#include <cstdint>
#include <span>
#include <utility>

#include "image/codec/jpeg/streams.h"

namespace stoker::jpeg {

struct SkimStreams : Streams {
  static constexpr size_t kFull = 512;  // block ends
  static constexpr size_t kTurns = 64;  // look-ups between two checks for that

  alignas(32) PerStream stop = {};  // no symbol is skimmed that starts at this bit or later
  PerStream limit = {};             // the same, for the bits that the last refill gave
  PerStream end_count = {};
  uint32_t ends[kStreamCount][kFull + kTurns + 16];  // the position after each block

  // `from` is the start of one of an MCU's blocks.
  void start(size_t stream, uint32_t from, uint32_t to, size_t block_in_mcu) {
    position[stream] = from;
    stop[stream] = to;
    last[stream] = kBlockSize - 1;
    block[stream] = static_cast<uint32_t>(BlockMap::kFirst + block_in_mcu);
  }
  void make_idle(size_t stream) { stop[stream] = position[stream]; }
  bool has_finished(size_t stream) const { return position[stream] >= stop[stream]; }
  bool is_full(size_t stream) const { return end_count[stream] >= kFull; }

  // The result is valid until the streams go on.
  std::span<const uint32_t> take_ends(size_t stream) {
    return {ends[stream], std::exchange(end_count[stream], 0)};
  }
};

// Advances the `busy` streams until some stop, and returns those. A stream stops when it has
// finished or is full, or else before an invalid code. None may be full, and the others must be
// idle.
StreamSet skim_streams(const HuffmanTables& tables, SkimStreams& streams, StreamSet busy);

// Reads the first symbol of each block of a scan, given where they start.
void read_dc_differences(const Header& header, const HuffmanTables& tables, const uint8_t* data,
                         std::span<const uint32_t> starts, int16_t* differences);

}  // namespace stoker::jpeg
