// Masks that are saved as images with a colour for each class.
#pragma once

#include <unordered_map>
#include <vector>

#include "sample/sample.h"

namespace stoker {

class ColorPalette {
 public:
  // `colors` are (red, green, blue). Their `labels` are 0, 1, ... when that is empty.
  ColorPalette(const std::vector<std::vector<int>>& colors, const std::vector<int>& labels);

  // The (height, width) uint8 labels, as stored. Pixels of a lossy file take the nearest colour's.
  // Throws a decode error at an unknown colour, or in a lossy file at a whole patch of one.
  Tensor decode(const ImageFile& mask) const;

 private:
  std::unordered_map<uint32_t, uint8_t> labels_;
};

}  // namespace stoker
