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

// Replaces each 8-bit value with its entry in a table, stored in another type.
struct Lookup {
  static constexpr int kEntries = 256;

  Attachment attachment;  // floats, kEntries for each channel
  DType dtype = DType::uint8;
  float white = 255;  // of the result
};

inline ImageType result_type(const Lookup& lookup, ImageType type) {
  type.dtype = lookup.dtype;
  type.white = lookup.white;
  return type;
}

template <class Input>
STOKER_PORTABLE void evaluate(const Lookup& lookup, const Input& input, int x, int y,
                              float* result) {
  const auto* table = input.template read<float>(lookup.attachment);
  for (int c = 0; c < input.type.channels; ++c) {
    result[c] = table[c * Lookup::kEntries + static_cast<int>(input.at(x, y, c))];
  }
}

}  // namespace stoker
