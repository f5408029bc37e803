// The seek index of a progressive file: a point in every scan, at the start of every segment.
// In a file that cannot afford a point for each row, a segment is several whole rows of MCUs.
#pragma once

#include <cstdint>
#include <vector>

#include "image/codec/jpeg/progressive/scans.h"
#include "image/codec/jpeg/seek_index.h"

namespace stoker::jpeg {

class ScanIndex {
 public:
  // Returns the length of segment at which the index takes about 4% of the file, or 0 if that
  // leaves only one segment.
  static int affordable_segment_mcus(const Scans& scans, size_t file_bytes);

  // Makes room for the points.
  void reshape(const Scans& scans, int segment_mcus);

  int segment_mcus() const { return segment_mcus_; }

  int segment_rows() const { return segment_rows_; }

  // Returns the points in one row of a scan's units, or null if no segment starts there.
  ScanPoint* row(size_t scan, int row) {
    const Grid& grid = grids_[scan];
    if (row % grid.row_step != 0) return nullptr;
    return &points_[grid.first + grid.columns * (row / grid.row_step)];
  }

  // docs/jpeg.md gives the packed form.
  SeekIndex pack(const Scans& scans) const;

  // Returns false unless `index` has the file's shape, and its points lie inside their scans.
  bool unpack(const Scans& scans, const SeekIndex& index);

  size_t held_bytes() const { return points_.capacity() * sizeof(ScanPoint); }

 private:
  struct Grid {
    size_t first = 0;
    size_t end = 0;
    size_t columns = 0;
    int row_step = 1;
  };

  void lay_out(const Scans& scans, int segment_mcus);

  int segment_mcus_ = 0;
  int segment_rows_ = 1;
  std::vector<Grid> grids_;
  std::vector<ScanPoint> points_;
};

}  // namespace stoker::jpeg
