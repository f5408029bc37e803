#pragma once

#include <cstdint>
#include <vector>

#include "image/codec/jpeg/progressive/dense_band.h"
#include "image/codec/jpeg/progressive/scan_index.h"

namespace stoker::jpeg {

// Decodes all the scans of a progressive file together, a few rows at a time, so that the whole
// image's coefficients never have to be held.
class ScanReader final : public BandReader {
 public:
  // Reads the whole file, which proves it valid. `index`, if given, receives the points. The last
  // band is the one that ends at row `bottom` of the MCUs.
  void start_indexing(const Scans& scans, ScanIndex* index, int bottom);

  // Reads only the segments under each band.
  void start_seeking(const Scans& scans, ScanIndex& index);

  bool read(Band& band) override;

  // After start_indexing(), reads on to `row` of the MCUs and keeps no coefficients.
  bool skim_to(int row);

 private:
  // Part of one row of a scan's units.
  struct Span {
    int row = 0;
    int column = 0;
    int end_column = 0;
  };

  bool read_mcus(Rect mcus, const DenseBand* band);
  bool read_rows(Rect mcus, const DenseBand* band);
  bool read_span(size_t scan_number, Span span, const DenseBand* band);
  bool read_dc(const ScanLayout& scan, Span span, uint32_t end, ScanPoint& point,
               const DenseBand* band) const;

  const Scans* scans_ = nullptr;
  ScanIndex* index_ = nullptr;
  bool is_seeking_ = false;
  int next_row_ = 0;
  int bottom_ = 0;
  std::vector<ScanPoint> reached_;  // by each scan

  DenseBand band_;

  // Each component's masks, for the blocks of `masked_`.
  std::vector<uint64_t> masks_[kMaxComponents];
  Rect masked_;
};

}  // namespace stoker::jpeg
