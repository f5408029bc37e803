#pragma once

#include <cstdint>
#include <vector>

#include "image/codec/jpeg/band.h"

namespace stoker::jpeg {

// A band's coefficients, with each component's blocks together, row by row.
class DenseBand {
 public:
  // Call it before a crop's first band. After that, the bands come back full of zeros.
  void start() { is_clear_ = false; }

  // Makes blocks of zeros, and points `band` at them.
  void hold(Band& band);

  Rect mcus() const { return band_->mcus(); }
  Rect blocks(int component) const { return band_->blocks(component); }

  // Returns the band's first block in a component's `row` of blocks.
  int16_t* row(int component, int row) const {
    const Rect area = blocks(component);
    return first_[component] + size_t{kBlockSize} * (row - area.y) * area.width;
  }

 private:
  const Band* band_ = nullptr;
  int16_t* first_[kMaxComponents] = {};
  std::vector<int16_t> storage_;
  bool is_clear_ = false;
};

}  // namespace stoker::jpeg
