// Which blocks a crop needs, and the sizes and filters that libjpeg-turbo would decode them with.
#pragma once

#include "base/image.h"
#include "image/codec/jpeg/header.h"

namespace stoker::jpeg {

// How the two chroma planes reach the size of the luma plane.
struct Upsampling {
  Size plane;           // a whole chroma plane, in samples
  int shift_x = 0;      // 1 where a sample covers two columns
  int shift_y = 0;      // 1 where a sample covers two rows
  bool smooth = false;  // a triangle filter ("fancy upsampling") rather than repetition
};

struct CropPlan {
  Rect crop;            // in pixels of the reduced image
  Rect mcus;            // the MCUs under the crop and under the chroma samples that smoothing reads
  Size mcu_pixels;      // the size of an MCU in the reduced image
  int luma_side = 8;    // a decoded block is 8, 4, 2 or 1 samples a side
  int chroma_side = 8;  // twice luma_side in a reduced 4:2:0 image, which needs no upsampling
  Upsampling upsampling;
};

// `crop` is not empty and lies inside the image at 1/reduction.
CropPlan plan_crop(const Header& header, Rect crop, int reduction);

}  // namespace stoker::jpeg
