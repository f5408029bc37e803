#include "image/codec/jpeg/progressive/scan_index.h"

#include <algorithm>

namespace stoker::jpeg {
namespace {

// Numbers take seven bits a byte, lowest first. The top bit says that another byte follows.
void append_number(std::vector<uint8_t>& bytes, uint64_t number) {
  for (; number >= 128; number >>= 7) bytes.push_back(static_cast<uint8_t>(number | 128));
  bytes.push_back(static_cast<uint8_t>(number));
}

bool take_number(std::span<const uint8_t>& bytes, uint64_t& number) {
  number = 0;
  for (int shift = 0; shift < 35 && !bytes.empty(); shift += 7) {
    const uint64_t byte = bytes.front();
    bytes = bytes.subspan(1);
    number |= (byte & 127) << shift;
    if (byte < 128) return true;
  }
  return false;
}

}  // namespace

int ScanIndex::affordable_segment_mcus(const Scans& scans, size_t file_bytes) {
  constexpr size_t kUsualPointBytes = 3;
  constexpr int kFewestMcus = 4;  // below this, a point costs more time than it saves
  size_t rows = 0;
  for (const ScanLayout& scan : scans.all()) rows += scan.units.height;
  const size_t points = index_budget(file_bytes) / kUsualPointBytes;
  const Header& header = scans.header();
  if (const size_t per_row = points / rows; per_row > 0) {
    return std::max(kFewestMcus, static_cast<int>((header.mcu_columns - 1) / per_row + 1));
  }
  const auto segments = static_cast<int>(points / scans.all().size());
  if (segments < 2) return 0;
  return header.mcu_columns * std::max(2, (header.mcu_rows - 1) / segments + 1);
}

void ScanIndex::lay_out(const Scans& scans, int segment_mcus) {
  segment_mcus_ = segment_mcus;
  segment_rows_ = std::max(1, segment_mcus / scans.header().mcu_columns);
  grids_.clear();
  size_t count = 0;
  for (const ScanLayout& scan : scans.all()) {
    const auto [across, down] = scan.units_in_mcu;
    const size_t columns = (scan.units.width - 1) / (segment_mcus * across) + 1;
    const int row_step = segment_rows_ > 1 ? segment_rows_ * down : 1;
    const size_t rows = (scan.units.height - 1) / row_step + 1;
    grids_.push_back({count, count + columns * rows, columns, row_step});
    count = grids_.back().end;
  }
}

void ScanIndex::reshape(const Scans& scans, int segment_mcus) {
  lay_out(scans, segment_mcus);
  points_.resize(grids_.back().end);
}

SeekIndex ScanIndex::pack(const Scans& scans) const {
  SeekIndex index{segment_mcus_};
  std::vector<uint8_t>& bytes = index.scan_points;
  bytes.reserve(3 * points_.size());
  const Grid* grid = grids_.data();
  for (const ScanLayout& scan : scans.all()) {
    uint32_t position = scans.start_of(scan, 0);
    for (size_t i = grid->first; i < grid->end; ++i) {
      const ScanPoint& point = points_[i];
      const bool has_state = (point.state[0] | point.state[1] | point.state[2]) != 0;
      append_number(bytes, uint64_t{point.position - position} << 1 | (has_state ? 1 : 0));
      position = point.position;
      for (int j = 0; has_state && j < scan.component_count; ++j) {
        const int state = point.state[j];
        append_number(bytes, state < 0 ? -2 * state - 1 : 2 * state);
      }
    }
    ++grid;
  }
  bytes.shrink_to_fit();
  return index;
}

bool ScanIndex::unpack(const Scans& scans, const SeekIndex& index) {
  if (index.segment_mcus < 1 || index.segment_mcus > kLongestRow * kLongestRow) return false;
  std::span<const uint8_t> bytes = index.scan_points;
  lay_out(scans, index.segment_mcus);
  if (grids_.back().end > bytes.size()) return false;
  points_.resize(grids_.back().end);
  const Grid* grid = grids_.data();
  for (const ScanLayout& scan : scans.all()) {
    uint64_t position = scans.start_of(scan, 0);
    const uint32_t end = scans.end_of(scan, (scan.units.area() - 1) / scan.restart_interval);
    for (size_t i = grid->first; i < grid->end; ++i) {
      uint64_t step = 0;
      if (!take_number(bytes, step) || (position += step >> 1) > end) return false;
      ScanPoint& point = points_[i] = {static_cast<uint32_t>(position)};
      for (int j = 0; step % 2 == 1 && j < scan.component_count; ++j) {
        uint64_t state = 0;
        if (!take_number(bytes, state)) return false;
        point.state[j] = static_cast<int16_t>(state % 2 == 1 ? ~(state >> 1) : state >> 1);
      }
    }
    ++grid;
  }
  return bytes.empty();
}

}  // namespace stoker::jpeg
