// The primitives that move pixels without changing them.
#pragma once

#include "image/program/border.h"

namespace stoker {

struct Crop {
  Rect area;  // within the input
};

inline ImageType result_type(const Crop& crop, ImageType type) {
  type.size = crop.area.size();
  return type;
}

template <class Input>
STOKER_PORTABLE void evaluate(const Crop& crop, const Input& input, int x, int y, float* result) {
  for (int c = 0; c < input.type.channels; ++c) {
    result[c] = input.at(crop.area.x + x, crop.area.y + y, c);
  }
}

// A crop that reaches beyond the input.
struct Extend {
  Rect area;
  Border border;
};

inline ImageType result_type(const Extend& extend, ImageType type) {
  type.size = extend.area.size();
  return type;
}

template <class Input>
STOKER_PORTABLE void evaluate(const Extend& extend, const Input& input, int x, int y,
                              float* result) {
  for (int c = 0; c < input.type.channels; ++c) result[c] = 0;
  add_pixel(input, extend.border, extend.area.x + x, extend.area.y + y, 1, result);
}

// Flips, and then swaps rows for columns: the eight symmetries of a rectangle.
struct Orient {
  bool flip_x = false;
  bool flip_y = false;
  bool transpose = false;

  bool operator==(const Orient&) const = default;
};

inline ImageType result_type(const Orient& orient, ImageType type) {
  if (orient.transpose) type.size = {type.size.height, type.size.width};
  return type;
}

template <class Input>
STOKER_PORTABLE void evaluate(const Orient& orient, const Input& input, int x, int y,
                              float* result) {
  int column = orient.transpose ? y : x;
  int row = orient.transpose ? x : y;
  if (orient.flip_x) column = input.type.size.width - 1 - column;
  if (orient.flip_y) row = input.type.size.height - 1 - row;
  for (int c = 0; c < input.type.channels; ++c) result[c] = input.at(column, row, c);
}

}  // namespace stoker
