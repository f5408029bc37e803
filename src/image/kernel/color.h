#pragma once

#include "image/program/color.h"

namespace stoker {

// A table that inverts from a threshold up, and then keeps some of the bits.
struct BitTable {
  uint8_t threshold;
  uint8_t flipped;  // 255, or 0 to invert nothing
  uint8_t kept;
};

// The most that scale_hsv may multiply the value by, and the saturation and the value together.
inline constexpr float kLargestHsvGain = 3.99F;

// All on 8-bit pixels. Each may work in place.
struct ColorKernels {
  void (*look_up)(const uint8_t* table, const uint8_t* in, uint8_t* out, size_t count);
  void (*look_up_bits)(BitTable table, const uint8_t* in, uint8_t* out, size_t count);

  // The rest take RGB, and count pixels. `tables` holds one for each channel.
  void (*look_up_rgb)(const uint8_t* tables, const uint8_t* in, uint8_t* out, size_t pixels);
  void (*saturate)(const Saturate& saturate, const uint8_t* in, uint8_t* out, size_t pixels);
  void (*turn_hue)(float turns, const uint8_t* in, uint8_t* out, size_t pixels);
  void (*scale_hsv)(const Hsv& hsv, const uint8_t* in, uint8_t* out, size_t pixels);

  // Each adds to what is there already.
  void (*widen_range)(const uint8_t* in, size_t pixels, uint8_t* low, uint8_t* high);
  void (*sum_channels)(const uint8_t* in, size_t pixels, uint64_t* sums);
  void (*sum_gray)(const uint8_t* in, size_t pixels, uint64_t* sum);
};

// Null on a CPU without vectors.
const ColorKernels* color_kernels();

}  // namespace stoker
