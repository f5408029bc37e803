// The primitive that makes a row from two samples. Each sample's program renders it into its own
// row, once, and this then combines the two rows in place, on the CPU or on the GPU.
#pragma once

#include "image/program/pixel.h"

namespace stoker {

// Within `area`, each row keeps the share `kept` of its own values and takes the rest from the
// other. A row is a stack of planes: its frames, and in NCHW their channels too.
struct Compose {
  ImageType plane;
  int64_t planes = 1;
  Rect area;
  float kept = 0;

  STOKER_PORTABLE int64_t values() const { return planes * area.size().area() * plane.channels; }
};

// Combines one value of the two rows. `number` counts the values within the area.
STOKER_PORTABLE inline void evaluate(const Compose& compose, int64_t number, std::byte* first,
                                     std::byte* second) {
  const ImageType& plane = compose.plane;
  const int64_t in_line = int64_t{compose.area.width} * plane.channels;
  const int64_t line = number / in_line;
  const int64_t y =
      line / compose.area.height * plane.size.height + compose.area.y + line % compose.area.height;
  const int64_t index = (y * plane.size.width + compose.area.x) * plane.channels + number % in_line;
  if (compose.kept == 0) {  // byte by byte, which keeps values of every type exact
    const auto width = static_cast<int64_t>(size_of(plane.dtype));
    for (int64_t at = index * width; at < (index + 1) * width; ++at) {
      const std::byte own = first[at];
      first[at] = second[at];
      second[at] = own;
    }
    return;
  }
  const float a = load_element(first, plane.dtype, index);
  const float b = load_element(second, plane.dtype, index);
  const float moved = (b - a) * (1 - compose.kept);
  store_element(first, plane.dtype, index, a + moved);
  store_element(second, plane.dtype, index, b - moved);
}

}  // namespace stoker
