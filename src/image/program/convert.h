#pragma once

#include "image/program/pixel.h"

namespace stoker {

// value * scale + offset, stored in another type.
struct Convert {
  DType dtype = DType::float32;
  float white = 1;  // of the result
  PerChannel scale = PerChannel::all(1);
  PerChannel offset = {};

  // Whether it changes the type alone.
  bool keeps_values() const {
    for (int c = 0; c < kMaxChannels; ++c) {
      if (scale[c] != 1 || offset[c] != 0) return false;
    }
    return scale.table == 0 && offset.table == 0;
  }
};

inline ImageType result_type(const Convert& convert, ImageType type) {
  type.dtype = convert.dtype;
  type.white = convert.white;
  return type;
}

template <class Input>
STOKER_PORTABLE void evaluate(const Convert& convert, const Input& input, int x, int y,
                              float* result) {
  for (int c = 0; c < input.type.channels; ++c) {
    result[c] = input.at(x, y, c) * convert.scale[c] + convert.offset[c];
  }
}

}  // namespace stoker
