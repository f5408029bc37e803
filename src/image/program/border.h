#pragma once

#include "image/program/pixel.h"

namespace stoker {

// What lies beyond the edge of the pixels `a b c d`.
enum class BorderMode : uint8_t {
  constant,  // k k | a b c d | k k
  nearest,   // a a | a b c d | d d
  reflect,   // b a | a b c d | d c
  wrap,      // c d | a b c d | a b
  mirror,    // c b | a b c d | c b
  // The rest are for warps, and differ from `constant` and `wrap` between pixels.
  pillow_constant,  // the constant starts at the edge of the image, and is never blended in
  scipy_constant,   // the same, from the centres of the outermost pixels
  scipy_wrap,       // the last pixel lies on the first, so the period is one pixel less
};

struct Border {
  BorderMode mode = BorderMode::constant;
  PerChannel fill = {};

  static constexpr Border constant(float value) {
    return {BorderMode::constant, PerChannel::all(value)};
  }
};

inline constexpr int kOutside = -1;

STOKER_PORTABLE constexpr int modulo(int value, int period) {
  const int rest = value % period;
  return rest < 0 ? rest + period : rest;
}

// Maps `index` into a line of `length` pixels. Returns kOutside where the fill colour applies.
STOKER_PORTABLE constexpr int index_within(int index, int length, BorderMode mode) {
  if (index >= 0 && index < length) return index;
  if (mode == BorderMode::constant) return kOutside;
  if (mode == BorderMode::wrap) return modulo(index, length);
  if (length > 1 && (mode == BorderMode::reflect || mode == BorderMode::mirror)) {
    const int repeated = mode == BorderMode::reflect ? 1 : 0;
    const int period = 2 * (length - 1 + repeated);
    const int phase = modulo(index, period);
    return phase < length ? phase : period - repeated - phase;
  }
  return index < 0 ? 0 : length - 1;
}

// Adds `weight` times the pixel at (x, y), which may lie beyond the edge, to `sum`.
template <class Input>
STOKER_PORTABLE void add_pixel(const Input& input, const Border& border, int x, int y, float weight,
                               float* sum) {
  const int column = index_within(x, input.type.size.width, border.mode);
  const int row = index_within(y, input.type.size.height, border.mode);
  for (int c = 0; c < input.type.channels; ++c) {
    const bool outside = column == kOutside || row == kOutside;
    sum[c] += weight * (outside ? border.fill[c] : input.at(column, row, c));
  }
}

}  // namespace stoker
