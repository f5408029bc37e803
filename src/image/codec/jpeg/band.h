#pragma once

#include <cstdint>
#include <vector>

#include "base/image.h"
#include "image/codec/jpeg/header.h"

namespace stoker::jpeg {

// Lists the blocks of a rectangle of MCUs, wherever the entropy decoder has put them. A block is 64
// quantised coefficients in zigzag order, aligned to 64 bytes.
class Band {
 public:
  // The lists are left for a BandReader to fill.
  void reshape(const Header& header, Rect mcus);

  Rect mcus() const { return mcus_; }

  // The band's blocks among all those of a component. It is empty if there is no such component.
  Rect blocks(int component) const { return blocks_[component]; }

  // Returns a component's list from a `row` of blocks on. After its last row come enough blocks of
  // zeros for the inverse DCT to fill up its last vector.
  int16_t** row(int component, int row) { return &lists_[component][place_of(component, row)]; }
  int16_t* const* list(int component) const { return lists_[component].data(); }

 private:
  size_t place_of(int component, int row) const {
    return size_t{1} * (row - blocks_[component].y) * blocks_[component].width;
  }

  Rect mcus_;
  Rect blocks_[kMaxComponents];
  std::vector<int16_t*> lists_[kMaxComponents];
  alignas(64) int16_t zeros_[kBlockSize] = {};
};

// The entropy decoder of one file.
class BandReader {
 public:
  // Lists a band's blocks, which stay valid until the next call. A crop's bands come in order from
  // the top, and none is taller than the first. The caller leaves zeros in the blocks. Returns
  // false if the data is invalid or does not match its index.
  virtual bool read(Band& band) = 0;

 protected:
  ~BandReader() = default;
};

}  // namespace stoker::jpeg
