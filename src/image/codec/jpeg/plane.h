#pragma once

#include <cstdint>
#include <vector>

#include "image/codec/jpeg/band.h"
#include "image/codec/jpeg/crop_plan.h"

namespace stoker::jpeg {

// One component's samples under the crop, a band of MCU rows at a time.
class Plane {
 public:
  void start(const Header& header, const CropPlan& plan, int component);

  // Replaces the band, keeping the last row of samples for smoothing. The bands of a crop follow
  // one another, and none is taller than the first. Returns false when a block is out of range.
  bool transform(const Band& band);

  // Returns row `y`, from the crop's first MCU on. It must be in the band or just above it.
  const uint8_t* row(int y) const {
    const int within = y - first_row_;
    if (within < 0) return lines_ + side_ * line_stride_;
    return lines_ + (within & (side_ - 1)) * line_stride_ + (within >> side_shift_) * width_;
  }

 private:
  const int16_t* quantizer_ = nullptr;
  int component_ = 0;
  int side_ = 8;
  int side_shift_ = 3;
  size_t width_ = 0;  // in samples; 0 before the first band
  int first_row_ = 0;

  // Line i holds row i of every block in the band, so that vectors can run on from one row of
  // blocks to the next. One more line holds the row above the band.
  uint8_t* lines_ = nullptr;
  size_t line_stride_ = 0;
  std::vector<uint8_t> storage_;
};

}  // namespace stoker::jpeg
