#pragma once

#include <cstddef>
#include <cstdint>

namespace stoker {

// R = luma (Y - black) + red_v V, G = luma (Y - black) + green_u U + green_v V, and so on, where U
// and V count from their middle. The factors are for samples scaled to 8 bits, and times 2^13.
struct YuvFactors {
  int depth = 8;  // at most 14
  int16_t black = 0;
  int16_t luma = 0;
  int16_t red_v = 0;
  int16_t green_u = 0;
  int16_t green_v = 0;
  int16_t blue_u = 0;
};

// Planar rows of uint8, or of uint16 if the depth is above 8.
struct YuvRow {
  const uint8_t* y;
  const uint8_t* u;
  const uint8_t* v;
  bool halves_chroma;  // Two pixels share each U and V.
};

struct YuvKernels {
  void (*to_rgb)(const YuvFactors& factors, const YuvRow& row, uint8_t* rgb, size_t pixels);
};

const YuvKernels* yuv_kernels();

}  // namespace stoker
