#pragma once

#include "image/program/warp.h"

namespace stoker {

// A warp of 8-bit pixels that equals Pillow's bit for bit. Pillow rounds down, so the
// least error would show. This therefore keeps its double precision and its order of operations.
struct PillowWarp {
  Matrix to_source;  // (0, 0) is the first pixel's corner
  Size size;
  Interpolation interpolation = Interpolation::bilinear;
  PerChannel fill = {};

  // Where a pixel comes from, with (0, 0) at the first pixel's centre. False if the fill applies.
  STOKER_PORTABLE bool locate(int x, int y, Size input, bool is_affine, Point& source) const {
    const auto row = [&](int i) {
      return to_source.m[i][0] * (x + 0.5) + to_source.m[i][1] * (y + 0.5) + to_source.m[i][2];
    };
    Point at{row(0), row(1)};
    if (!is_affine) at = {at.x / row(2), at.y / row(2)};
    const bool is_nearest = interpolation == Interpolation::nearest;
    source = {is_nearest ? std::floor(at.x) : at.x - 0.5,
              is_nearest ? std::floor(at.y) : at.y - 0.5};
    return (at.x >= 0) & (at.x < input.width) & (at.y >= 0) & (at.y < input.height);
  }
};

inline ImageType result_type(const PillowWarp& warp, ImageType type) {
  type.size = warp.size;
  return type;
}

// Interpolates between value(0) and value(1).
template <class Read>
STOKER_PORTABLE double interpolate_as_pillow(bool is_cubic, double share, const Read& value) {
  const double from = value(0);
  const double to = value(1);
  if (!is_cubic) return from + (to - from) * share;
  const double before = value(-1);
  const double after = value(2);
  const double square = 2 * (before - from) + to - after;
  const double cube = from - before - to + after;
  return from + share * (to - before + share * (square + share * cube));
}

template <class Input>
STOKER_PORTABLE void evaluate(const PillowWarp& warp, const Input& input, int x, int y,
                              float* result) {
  const Size size = input.type.size;
  for (int c = 0; c < input.type.channels; ++c) result[c] = warp.fill[c];
  Point source;
  if (!warp.locate(x, y, size, warp.to_source.is_affine(), source)) return;
  const bool is_cubic = warp.interpolation == Interpolation::bicubic;
  const auto left = static_cast<int>(std::floor(source.x));
  const auto top = static_cast<int>(std::floor(source.y));
  for (int c = 0; c < input.type.channels; ++c) {
    const double value = interpolate_as_pillow(is_cubic, source.y - top, [&](int down) {
      return interpolate_as_pillow(is_cubic, source.x - left, [&](int across) {
        return input.at(clamped(left + across, 0, size.width - 1),
                        clamped(top + down, 0, size.height - 1), c);
      });
    });
    result[c] = static_cast<float>(std::floor(value));
  }
}

}  // namespace stoker
