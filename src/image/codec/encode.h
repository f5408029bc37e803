// Pixels to image files.
#pragma once

#include <cstdint>
#include <vector>

#include "base/image.h"

namespace stoker {

// uint8 or uint16, with 1 (grey), 2 (grey and alpha), 3 (RGB) or 4 (RGBA) channels.
std::vector<uint8_t> encode_png(const ImageView& image);

struct JpegOptions {
  int horizontal_sampling = 2;  // luma samples to one of chroma: 2 and 2 is 4:2:0, 1 and 1 is 4:4:4
  int vertical_sampling = 2;
  bool progressive = false;
  bool optimize = false;     // Huffman tables fitted to the image
  int restart_interval = 0;  // in MCUs; 0 for none
};

// uint8, with 1 or 3 channels. `quality` is from 1 to 100.
std::vector<uint8_t> encode_jpeg(const ImageView& image, int quality,
                                 const JpegOptions& options = {});

}  // namespace stoker
