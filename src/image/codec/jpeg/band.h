#pragma once

#include <cstdint>
#include <vector>

#include "base/image.h"
#include "image/codec/jpeg/header.h"

namespace stoker::jpeg {

// The quantised coefficients of a rectangle of MCUs, in zigzag order. Each component's blocks lie
// together, row by row, with room after them for the inverse DCT to fill up its last vector.
class Band {
 public:
  // The coefficients are left as they were.
  void reshape(const Header& header, Rect mcus);
  void clear();

  Rect mcus() const { return mcus_; }

  // The band's blocks among all those of a component.
  Rect blocks(int component) const { return blocks_[component]; }

  // Returns the band's first block in a component's `row` of blocks.
  int16_t* row(int component, int row) const {
    const Rect blocks = blocks_[component];
    return first_[component] + size_t{kBlockSize} * (row - blocks.y) * blocks.width;
  }

 private:
  Rect mcus_;
  Rect blocks_[kMaxComponents];
  int16_t* first_[kMaxComponents] = {};
  std::vector<int16_t> storage_;
};

// The entropy decoder of one file.
class BandReader {
 public:
  // Fills a band. A crop's bands come in order from the top. Returns false if the data is invalid
  // or does not match its index.
  virtual bool read(Band& band) = 0;

 protected:
  ~BandReader() = default;
};

}  // namespace stoker::jpeg
