// The places in a JPEG's entropy data where decoding can start. docs/jpeg.md has the stored form.
#pragma once

#include <cstdint>
#include <vector>

#include "base/portable.h"
#include "image/codec/jpeg/header.h"

namespace stoker::jpeg {

// The decoder's state before an MCU. Where a restart marker precedes the MCU, it is the state after
// that marker. The offset comes in halves so that a point takes 10 bytes and not 12.
struct SeekPoint {
  uint16_t offset_low = 0;
  uint16_t offset_high = 0;
  int16_t dc[kMaxComponents] = {};  // the predictors

  // Counted from the start of the file, over its own bytes, stuffing included, and from the top bit
  // of each byte. It never lies in a stuffed zero.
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

  bool operator==(const SeekIndex&) const = default;
};

STOKER_PORTABLE inline int segments_per_row(const Header& header, int segment_mcus) {
  return (header.mcu_columns + segment_mcus - 1) / segment_mcus;
}

// A stored index takes at most 4% of its file. A tiny or nearly blank image cannot afford a point
// for each row of MCUs; it is also the quickest to skim again.
bool can_afford_index(const Header& header, size_t file_bytes);

// The shortest useful segments that the file can afford, and otherwise whole rows.
int choose_segment_mcus(const Header& header, size_t file_bytes);

// Whether the index has the file's shape, with rising offsets that lie inside its entropy data.
bool fits(const SeekIndex& index, const Header& header, size_t file_bytes);

}  // namespace stoker::jpeg
