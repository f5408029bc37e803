#include "image/codec/jpeg/progressive/scan_reader.h"

#include <algorithm>

#include "image/codec/jpeg/entropy_data.h"

namespace stoker::jpeg {

void ScanReader::start_indexing(const Scans& scans, ScanIndex* index, int bottom) {
  scans_ = &scans;
  index_ = index;
  is_seeking_ = false;
  next_row_ = 0;
  bottom_ = bottom;
  band_.start();
  reached_.resize(scans.all().size());
}

void ScanReader::start_seeking(const Scans& scans, ScanIndex& index) {
  start_indexing(scans, &index, 0);
  is_seeking_ = true;
}

bool ScanReader::read(Band& band) {
  const Header& header = scans_->header();
  const Rect mcus = band.mcus();
  band_.hold(band);
  if (is_seeking_ && index_->segment_rows() == 1) {
    const int lead_in = mcus.x % index_->segment_mcus();
    return read_mcus({mcus.x - lead_in, mcus.y, mcus.width + lead_in, mcus.height}, &band_);
  }
  if (is_seeking_) next_row_ = std::max(next_row_, mcus.y - mcus.y % index_->segment_rows());
  if (!skim_to(mcus.y) || !read_mcus({0, mcus.y, header.mcu_columns, mcus.height}, &band_)) {
    return false;
  }
  // Nobody gets a whole crop from a file that is then declined.
  return is_seeking_ || mcus.bottom() < bottom_ || skim_to(header.mcu_rows);
}

bool ScanReader::skim_to(int row) {
  return read_mcus({0, next_row_, scans_->header().mcu_columns, row - next_row_}, nullptr);
}

bool ScanReader::read_mcus(Rect mcus, const DenseBand* band) {
  constexpr int kMaskedBlocks = 4096;
  const int rows = std::max(1, kMaskedBlocks / (mcus.width * scans_->header().mcu_blocks()));
  for (int top = mcus.y; top < mcus.bottom(); top += rows) {
    if (!read_rows({mcus.x, top, mcus.width, std::min(rows, mcus.bottom() - top)}, band)) {
      return false;
    }
  }
  next_row_ = mcus.bottom();
  return true;
}

bool ScanReader::read_rows(Rect mcus, const DenseBand* band) {
  const Header& header = scans_->header();
  masked_ = mcus;
  for (int i = 0; i < header.component_count; ++i) {
    masks_[i].assign(mcus.size().area() * header.blocks_in_mcu(i).area(), 0);
  }
  for (size_t number = 0; number < reached_.size(); ++number) {
    const ScanLayout& scan = scans_->all()[number];
    const auto [across, down] = scan.units_in_mcu;
    const int end_column = std::min(mcus.right() * across, scan.units.width);
    const int end_row = std::min(mcus.bottom() * down, scan.units.height);
    for (int row = mcus.y * down; row < end_row; ++row) {
      if (!read_span(number, {row, mcus.x * across, end_column}, band)) return false;
    }
  }
  return true;
}

// Cuts the span at restart markers, at the band's edges and, while indexing, at each point.
bool ScanReader::read_span(size_t scan_number, Span span, const DenseBand* band) {
  const ScanLayout& scan = scans_->all()[scan_number];
  const auto [across, down] = scan.units_in_mcu;
  const int left = band != nullptr ? band->mcus().x * across : span.end_column;
  const int right = band != nullptr ? band->mcus().right() * across : span.end_column;
  const int segment_units = index_ != nullptr ? index_->segment_mcus() * across : 1;
  ScanPoint& point = reached_[scan_number];
  ScanPoint* noted = index_ != nullptr ? index_->row(scan_number, span.row) : nullptr;
  if (is_seeking_ && noted != nullptr) point = noted[span.column / segment_units];
  int next_point = noted != nullptr && !is_seeking_ ? 0 : span.end_column;

  const int first_unit = span.row * scan.units.width + span.column;
  size_t interval = first_unit / scan.restart_interval;
  int restart = span.column - first_unit % scan.restart_interval;
  for (int column = span.column; column < span.end_column;) {
    if (column == restart + scan.restart_interval) {
      restart = column;
      ++interval;
    }
    if (column == restart) point = {scans_->start_of(scan, interval)};
    if (column == next_point) {
      *noted++ = point;
      next_point += segment_units;
    }
    const int edge = column < left ? left : column < right ? right : span.end_column;
    const int stop = std::min({span.end_column, edge, next_point, restart + scan.restart_interval});
    const bool keeps = column >= left && column < right;
    const uint32_t end = scans_->end_of(scan, interval);
    if (scan.first == 0) {
      if (!read_dc(scan, {span.row, column, stop}, end, point, keeps ? band : nullptr))
        return false;
    } else {
      const int component = scan.components[0];
      const size_t masked_row = span.row - masked_.y * down;
      const BlockRun run{
          static_cast<size_t>(stop - column),
          &masks_[component][masked_row * masked_.width * across + (column - masked_.x * across)],
          keeps ? band->row(component, span.row) + (column - left) * kBlockSize : nullptr};
      if (!decode_ac_run(scan, *scan.tables, scans_->data(), end, point, run)) return false;
    }
    column = stop;
  }
  return true;
}

bool ScanReader::read_dc(const ScanLayout& scan, Span span, uint32_t end, ScanPoint& point,
                         const DenseBand* band) const {
  struct Block {
    int member;   // of the scan
    int16_t* dc;  // of the first unit
    size_t stride;
  };
  Block blocks[kMaxMcuBlocks];
  size_t block_count = 0;
  int16_t unwanted = 0;
  for (int member = 0; member < scan.component_count; ++member) {
    const int component = scan.components[member];
    const auto [across, down] =
        scan.component_count > 1 ? scans_->header().blocks_in_mcu(component) : Size{1, 1};
    for (int y = 0; y < down; ++y) {
      for (int x = 0; x < across; ++x) {
        Block& block = blocks[block_count++] = {member, &unwanted, 0};
        if (band == nullptr) continue;
        const int column = span.column * across + x - band->blocks(component).x;
        block.dc = band->row(component, span.row * down + y) + column * kBlockSize;
        block.stride = size_t{kBlockSize} * across;
      }
    }
  }

  const uint8_t* const data = scans_->data();
  const size_t count = span.end_column - span.column;
  const int low_bit = scan.low_bit;
  uint32_t position = point.position;
  if (scan.refines) {
    if ((point.position += count * block_count) > end) return false;
    for (size_t i = 0; i < block_count && band != nullptr; ++i, ++position) {
      for (size_t unit = 0; unit < count; ++unit) {
        const size_t at = position + unit * block_count;
        int16_t& dc = blocks[i].dc[unit * blocks[i].stride];
        dc = static_cast<int16_t>(dc | (data[at / 8] >> (7 - at % 8) & 1) << low_bit);
      }
    }
    return true;
  }
  uint64_t next = bits_at(data, position);
  for (size_t unit = 0; unit < count; ++unit) {
    for (const Block& block : std::span(blocks, block_count)) {
      const uint64_t bits = bits_at(data, position);
      const ScanTable& table = scan.tables[block.member];
      ScanTable::Entry entry = table.entry(next);
      if (entry.run == ScanTable::Entry::kUnknown) [[unlikely]] {
        entry = table.search(bits);
        if (entry.run == ScanTable::Entry::kUnknown) return false;
      }
      next = bits << entry.length;
      position += entry.length;
      int16_t& predictor = point.state[block.member];
      if (__builtin_add_overflow(predictor, static_cast<int16_t>(entry.value(bits)), &predictor)) {
        return false;
      }
      block.dc[unit * block.stride] = static_cast<int16_t>(predictor << low_bit);
    }
    if (position > end) return false;
  }
  point.position = position;
  return true;
}

}  // namespace stoker::jpeg
