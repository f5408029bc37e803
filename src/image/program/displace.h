#pragma once

#include "image/program/warp.h"

namespace stoker {

// A warp in which each pixel of the result comes from its own place plus an offset.
struct Displace {
  // Two floats, x and y, for each node of a grid, row by row. The corner nodes lie on the centres
  // of the corner pixels, and offsets between nodes are interpolated.
  Attachment attachment;
  Size grid;
  Interpolation interpolation = Interpolation::bilinear;
  Border border = {};
};

inline ImageType result_type(const Displace& /*displace*/, ImageType type) { return type; }

// The two nodes around a position along one axis.
struct NodePair {
  int before;
  int after;
  float share;  // of `after`

  STOKER_PORTABLE static NodePair around(double position, int nodes, int pixels) {
    const double last = nodes - 1;
    const double node = pixels > 1 ? clamped(position * (last / (pixels - 1)), 0.0, last) : 0;
    const auto before = static_cast<int>(node);
    return {before, before < nodes - 1 ? before + 1 : before, static_cast<float>(node - before)};
  }

  STOKER_PORTABLE float between(float from, float to) const { return from + share * (to - from); }
};

STOKER_PORTABLE inline Point offset_at(const float* offsets, Size grid, Size image, Point pixel) {
  const NodePair across = NodePair::around(pixel.x, grid.width, image.width);
  const NodePair down = NodePair::around(pixel.y, grid.height, image.height);
  const auto along = [&](int axis) {
    const auto in_column = [&](int column) {
      const auto at = [&](int64_t row) { return offsets[2 * (row * grid.width + column) + axis]; };
      return down.between(at(down.before), at(down.after));
    };
    return across.between(in_column(across.before), in_column(across.after));
  };
  return {along(0), along(1)};
}

template <class Input>
STOKER_PORTABLE void evaluate(const Displace& displace, const Input& input, int x, int y,
                              float* result) {
  const Point pixel{static_cast<double>(x), static_cast<double>(y)};
  const Point offset = offset_at(input.template read<float>(displace.attachment), displace.grid,
                                 input.type.size, pixel);
  sample_at({pixel.x + offset.x, pixel.y + offset.y}, displace, input, result);
}

}  // namespace stoker
