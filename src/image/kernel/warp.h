#pragma once

#include "image/program/warp.h"

namespace stoker {

// A warp's input with its border drawn around it, so that sampling needs no test.
struct WarpSource {
  const std::byte* origin;  // the image's first pixel
  Size size;
  int channels;
  int pixel_bytes;
  int stride;
  int fill_row;  // a row that holds the fill colour, for positions outside a hard border
};

// The pixels of border that an interpolation needs.
constexpr int warp_margin(Interpolation interpolation) {
  return interpolation == Interpolation::bicubic ? 4 : 2;
}

// Where each pixel of a row comes from. The arrays have 16 elements to spare.
struct WarpRow {
  int32_t* offsets;  // from the origin to the pixel at or before the position, in bytes
  float* across;     // the fractional part of the position
  float* down;
  int width;

  // If these are given, locate() adds them to each pixel's position.
  const float* added_x = nullptr;
  const float* added_y = nullptr;
};

struct WarpKernels {
  void (*locate)(const Warp& warp, const WarpSource& source, int y, const WarpRow& row);

  // Interpolates 8-bit or float pixels. The result has 32 elements to spare.
  void (*sample)(Interpolation interpolation, DType dtype, const WarpSource& source,
                 const WarpRow& row, float* result);

  // Bilinear and bicubic from 8-bit RGB to the same. The result has 64 bytes to spare.
  void (*sample_rgb)(const WarpSource& source, const WarpRow& row, uint8_t* result);
  void (*sample_rgb_cubic)(const WarpSource& source, const WarpRow& row, uint8_t* result);
};

// Null on a CPU without vectors.
const WarpKernels* warp_kernels();

}  // namespace stoker
