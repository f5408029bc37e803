// A seek index lists points in a JPEG's entropy data at which decoding can start.
//
// Huffman data has no random access, because a block's position and its DC prediction depend on all
// earlier blocks. Saving both every few MCUs (a JPEG's smallest whole group of blocks) lets a
// decoder skip to a crop, and decode many segments independently, on the CPU or on a GPU.
#pragma once

#include <cstdint>
#include <vector>

#include "base/portable.h"
#include "image/codec/jpeg/header.h"

namespace stoker::jpeg {

// The decoder's state before an MCU, and after any restart marker that precedes it. The offset is
// split into halves so that a point takes 10 bytes and not 12.
struct SeekPoint {
  uint16_t offset_low = 0;
  uint16_t offset_high = 0;
  int16_t dc[kMaxComponents] = {};  // the predictors

  // Counts from the start of the file, stuffed zeros included, and from the top bit of each byte.
  // It never points into a stuffed zero.
  STOKER_PORTABLE uint32_t bit_offset() const { return uint32_t{offset_high} << 16 | offset_low; }

  void set_bit_offset(uint32_t offset) {
    offset_low = static_cast<uint16_t>(offset);
    offset_high = static_cast<uint16_t>(offset >> 16);
  }

  bool operator==(const SeekPoint&) const = default;
};

// Each row of MCUs is cut into segments of `segment_mcus`, of which the last may be shorter.
// Restart markers may fall inside a segment.
struct SeekIndex {
  int segment_mcus = 0;
  uint32_t scan_end = 0;          // where the end-of-image marker starts in the file
  std::vector<SeekPoint> points;  // one for each segment, row by row

  // A progressive file has these packed points instead; see progressive/scan_index.h.
  std::vector<uint8_t> scan_points = {};

  bool operator==(const SeekIndex&) const = default;
};

STOKER_PORTABLE inline int segments_per_row(const Header& header, int segment_mcus) {
  return (header.mcu_columns + segment_mcus - 1) / segment_mcus;
}

inline constexpr int kLongestRow = 1 << 13;  // in MCUs

// The bytes that a file's points may take, for its index to be 4% of its size.
size_t index_budget(size_t file_bytes);

// Whether an index with one point for each row of MCUs takes at most 4% of the file. That fails for
// tiny or nearly blank images, which are also the quickest to skim again.
bool can_afford_index(const Header& header, size_t file_bytes);

// Returns the shortest useful segment length within that limit, or else a whole row.
int choose_segment_mcus(const Header& header, size_t file_bytes);

// Whether the index has the file's shape, with rising offsets that lie inside its entropy data.
bool fits(const SeekIndex& index, const Header& header, size_t file_bytes);

}  // namespace stoker::jpeg
