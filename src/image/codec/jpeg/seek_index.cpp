#include "image/codec/jpeg/seek_index.h"

#include <algorithm>

namespace stoker::jpeg {
namespace {

int affordable_points_per_row(const Header& header, size_t file_bytes) {
  return static_cast<int>(index_budget(file_bytes) / sizeof(SeekPoint) / header.mcu_rows);
}

}  // namespace

size_t index_budget(size_t file_bytes) {
  constexpr size_t kOverheadBytes = 44;  // the headers of a bundle with only this index
  return file_bytes / 25 - std::min(file_bytes / 25, kOverheadBytes);
}

bool can_afford_index(const Header& header, size_t file_bytes) {
  return affordable_points_per_row(header, file_bytes) > 0;
}

int choose_segment_mcus(const Header& header, size_t file_bytes) {
  constexpr int kFewestBlocks = 16;  // below this, starting a segment costs more than it saves
  const int per_row = std::max(1, affordable_points_per_row(header, file_bytes));
  const int affordable = (header.mcu_columns + per_row - 1) / per_row;
  return std::max(affordable, (kFewestBlocks + header.mcu_blocks() - 1) / header.mcu_blocks());
}

bool fits(const SeekIndex& index, const Header& header, size_t file_bytes) {
  if (index.segment_mcus < 1 || index.segment_mcus > kLongestRow) return false;
  const size_t per_row = segments_per_row(header, index.segment_mcus);
  if (index.points.size() != per_row * header.mcu_rows) return false;
  const auto is_not_before = [](const SeekPoint& a, const SeekPoint& b) {
    return a.bit_offset() >= b.bit_offset();
  };
  return size_t{index.scan_end} + 2 <= file_bytes &&
         index.points.front().bit_offset() == header.scan_start * 8 &&
         index.points.back().bit_offset() / 8 < index.scan_end &&
         std::ranges::adjacent_find(index.points, is_not_before) == index.points.end();
}

}  // namespace stoker::jpeg
