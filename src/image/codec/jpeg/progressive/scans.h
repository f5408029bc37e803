#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "image/codec/jpeg/progressive/ac_scans.h"

namespace stoker::jpeg {

// A scan covers a grid of units: MCUs if it has several components, and otherwise blocks.
struct ScanLayout : Scan {
  Size units;
  Size units_in_mcu;
  size_t first_interval = 0;    // among those of all scans
  ScanTable* tables = nullptr;  // one for each component
};

// The scans of one progressive file, ready to be decoded in any order.
class Scans {
 public:
  // Returns false for a file that is left to libjpeg.
  bool open(std::span<const uint8_t> file);

  const Header& header() const { return header_; }
  std::span<const ScanLayout> all() const { return scans_; }

  // The entropy data of all scans, without stuffing or markers.
  const uint8_t* data() const { return data_.data(); }

  // Where one of a scan's restart intervals starts and ends in data(), in bits.
  uint32_t start_of(const ScanLayout& scan, size_t interval) const {
    return 8 * interval_ends_[scan.first_interval + interval];
  }
  uint32_t end_of(const ScanLayout& scan, size_t interval) const {
    return start_of(scan, interval + 1);
  }

  size_t held_bytes() const { return data_.size(); }

 private:
  ScanLayout lay_out(const Header& header, const Scan& scan) const;

  Header header_;
  std::vector<ScanLayout> scans_;
  std::vector<ScanTable> tables_;
  std::vector<uint8_t> data_;
  std::vector<uint32_t> interval_ends_;  // after a first one of 0
};

}  // namespace stoker::jpeg
