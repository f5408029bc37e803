// The primitives that look at a pixel's neighbours.
#pragma once

#include "image/program/border.h"
#include "image/program/tone.h"

namespace stoker {

// A Gaussian, cut off beyond a radius, with a mirrored border.
struct Blur {
  Size radius;
  float sigma = 1;

  // The weights have yet to be divided by their sum.
  STOKER_PORTABLE float weight(int offset) const {
    const float distance = static_cast<float>(offset) / sigma;
    return std::exp(-0.5F * distance * distance);
  }
};

inline ImageType result_type(const Blur& /*blur*/, ImageType type) { return type; }

template <class Input>
STOKER_PORTABLE void evaluate(const Blur& blur, const Input& input, int x, int y, float* result) {
  const Border border{BorderMode::mirror};
  for (int c = 0; c < input.type.channels; ++c) result[c] = 0;
  float total = 0;
  for (int down = -blur.radius.height; down <= blur.radius.height; ++down) {
    const float row_weight = blur.weight(down);
    for (int across = -blur.radius.width; across <= blur.radius.width; ++across) {
      const float weight = row_weight * blur.weight(across);
      total += weight;
      add_pixel(input, border, x + across, y + down, weight, result);
    }
  }
  for (int c = 0; c < input.type.channels; ++c) result[c] /= total;
}

// Moves each pixel away from a smoothed image by a factor. The outermost pixels stay.
struct Sharpen {
  float factor = 1;
};

inline ImageType result_type(const Sharpen& /*sharpen*/, ImageType type) { return type; }

template <class Input>
STOKER_PORTABLE void evaluate(const Sharpen& sharpen, const Input& input, int x, int y,
                              float* result) {
  const Size size = input.type.size;
  const bool on_edge = x == 0 || y == 0 || x == size.width - 1 || y == size.height - 1;
  for (int c = 0; c < input.type.channels; ++c) {
    result[c] = input.at(x, y, c);
    if (on_edge) continue;
    float sum = 4 * result[c];
    for (int row = y - 1; row <= y + 1; ++row) {
      for (int column = x - 1; column <= x + 1; ++column) sum += input.at(column, row, c);
    }
    const float smooth = is_floating(input.type.dtype) ? sum / 13 : std::floor(sum / 13 + 0.5F);
    result[c] = blend(smooth, result[c], sharpen.factor, input.type);
  }
}

}  // namespace stoker
