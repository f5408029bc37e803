#pragma once

#include <array>
#include <cstdint>
#include <memory>

#include "base/image.h"

namespace stoker::video {

// One of Y, U and V, or of R, G and B. Packed formats interleave theirs in one plane.
struct Component {
  const uint8_t* data = nullptr;
  ptrdiff_t stride = 0;  // bytes from one row to the next
  int step = 1;          // bytes from one sample to the next
  int shift_x = 0;       // A sample covers 2^shift pixels.
  int shift_y = 0;

  const uint8_t* row_of_pixel(int y) const { return data + (y >> shift_y) * stride; }
};

enum class Matrix : uint8_t { bt601, bt709, bt2020, fcc, smpte240, rgb };

// A decoded frame, in the decoder's own memory.
struct Picture {
  Size size;
  int depth = 8;     // Deeper samples lie in the low bits of 16.
  int channels = 3;  // or 1, for grey
  std::array<Component, 3> components = {};
  Matrix matrix = Matrix::bt601;
  bool is_full_range = false;
  uint8_t orientation = 1;  // as EXIF numbers it

  int64_t tag = -1;  // that its packet was sent with
  bool is_key = false;
  bool is_damaged = false;  // The decoder has patched it up.
  std::shared_ptr<void> owner = {};
};

}  // namespace stoker::video
