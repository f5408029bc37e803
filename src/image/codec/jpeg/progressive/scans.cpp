#include "image/codec/jpeg/progressive/scans.h"

#include "image/codec/jpeg/entropy_data.h"

namespace stoker::jpeg {

bool Scans::open(std::span<const uint8_t> file) {
  scans_.clear();
  interval_ends_.assign(1, 0);
  const std::optional<Header> header =
      parse_progressive(file, [&](const Header& frame, const Scan& scan, size_t start) {
        const size_t room = file.size() + 2 * kMaxBlockBytes;
        if (data_.size() < room) data_.resize(room);
        const ScanLayout& layout = scans_.emplace_back(lay_out(frame, scan));
        const size_t intervals = (layout.units.area() - 1) / layout.restart_interval + 1;
        return unstuff_scan(file.subspan(start), intervals, data_.data(), interval_ends_);
      });
  if (!header) return false;
  header_ = *header;

  size_t table_count = 0;
  for (const ScanLayout& scan : scans_) table_count += scan.coded_components();
  if (tables_.size() < table_count) tables_.resize(table_count);
  ScanTable* table = tables_.data();
  for (ScanLayout& scan : scans_) {
    scan.tables = table;
    for (int i = 0; i < scan.coded_components(); ++i) table++->build(scan, scan.codes[i]);
  }
  return true;
}

ScanLayout Scans::lay_out(const Header& header, const Scan& scan) const {
  ScanLayout layout{scan, {header.mcu_columns, header.mcu_rows}, {1, 1}, interval_ends_.size() - 1};
  if (scan.component_count == 1 && scan.components[0] == 0) {
    // A scan of luma alone leaves out the blocks that only fill up an MCU.
    layout.units = {(header.size.width + 7) / 8, (header.size.height + 7) / 8};
    layout.units_in_mcu = header.blocks_in_mcu(0);
  }
  if (scan.restart_interval == 0) layout.restart_interval = static_cast<int>(layout.units.area());
  return layout;
}

}  // namespace stoker::jpeg
