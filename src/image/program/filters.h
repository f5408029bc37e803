// The primitives that look at a pixel's neighbours.
#pragma once

#include "image/program/border.h"
#include "image/program/byte_color.h"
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
  double factor = 1;
  bool is_exact = false;              // otherwise the CPU may round the factor, for speed
  Library library = Library::pillow;  // whose rounding an 8-bit image gets

  STOKER_PORTABLE int operator()(float smooth, int given) const {
    if (library != Library::torch_v2) return GrayBlend{library, factor}(smooth, given);
    const auto value = static_cast<float>(given);
    const float blended = fused(static_cast<float>(1 - factor), smooth - value, value);
    return static_cast<int>(clamped(blended, 0.0F, 255.0F));
  }
};

inline ImageType result_type(const Sharpen& /*sharpen*/, ImageType type) { return type; }

template <class Input>
STOKER_PORTABLE void evaluate(const Sharpen& sharpen, const Input& input, int x, int y,
                              float* result) {
  const Size size = input.type.size;
  const bool on_edge = x == 0 || y == 0 || x == size.width - 1 || y == size.height - 1;
  for (int c = 0; c < input.type.channels; ++c) {
    result[c] = input.at(x, y, c);
    if (on_edge) {
      // This one blends a pixel there with itself, which can round it down.
      if (sharpen.library == Library::torch)
        result[c] = static_cast<float>(sharpen(result[c], static_cast<int>(result[c])));
      continue;
    }
    float sum = 4 * result[c];
    for (int row = y - 1; row <= y + 1; ++row) {
      for (int column = x - 1; column <= x + 1; ++column) sum += input.at(column, row, c);
    }
    const float smooth = is_floating(input.type.dtype) ? sum / 13 : std::floor(sum / 13 + 0.5F);
    result[c] = sharpen.library == Library::pillow
                    ? blend(smooth, result[c], static_cast<float>(sharpen.factor), input.type)
                    : static_cast<float>(sharpen(smooth, static_cast<int>(result[c])));
  }
}

// A weighted sum of neighbours. The kernel's middle lies on the pixel, and it is not flipped.
struct Convolve {
  // Floats, row by row. A separable kernel has one row's weights and then one column's.
  Attachment attachment;
  Size kernel;
  bool is_separable = false;
  Border border = {BorderMode::mirror};
  float offset = 0;
  bool keeps_edges = false;  // pixels whose kernel would leave the image stay, as in Pillow
};

inline ImageType result_type(const Convolve& /*convolve*/, ImageType type) { return type; }

template <class Input>
STOKER_PORTABLE void evaluate(const Convolve& convolve, const Input& input, int x, int y,
                              float* result) {
  const Size kernel = convolve.kernel;
  const Rect area{x - kernel.width / 2, y - kernel.height / 2, kernel.width, kernel.height};
  const Size size = input.type.size;
  const bool stays =
      convolve.keeps_edges &&
      (area.x < 0 || area.y < 0 || area.right() > size.width || area.bottom() > size.height);
  for (int c = 0; c < input.type.channels; ++c) {
    result[c] = stays ? input.at(x, y, c) : convolve.offset;
  }
  const auto* weights = input.template read<float>(convolve.attachment);
  for (int row = 0; row < kernel.height && !stays; ++row) {
    for (int column = 0; column < kernel.width; ++column) {
      const float weight = convolve.is_separable ? weights[column] * weights[kernel.width + row]
                                                 : weights[row * kernel.width + column];
      add_pixel(input, convolve.border, area.x + column, area.y + row, weight, result);
    }
  }
}

// The median of a square of neighbours, for each channel. The edge pixels repeat.
struct Median {
  static constexpr int kLargestSide = 15;  // so that a count of neighbours fits in a byte

  int side = 3;  // odd
};

inline ImageType result_type(const Median& /*median*/, ImageType type) { return type; }

template <class Input>
STOKER_PORTABLE void evaluate(const Median& median, const Input& input, int x, int y,
                              float* result) {
  const int count = median.side * median.side;
  const Size size = input.type.size;
  for (int c = 0; c < input.type.channels; ++c) {
    const auto neighbour = [&](int i) {
      return input.at(clamped(x + i % median.side - median.side / 2, 0, size.width - 1),
                      clamped(y + i / median.side - median.side / 2, 0, size.height - 1), c);
    };
    // The median is the highest value that at most half of the others lie below.
    result[c] = -INFINITY;
    for (int i = 0; i < count; ++i) {
      const float value = neighbour(i);
      if (value <= result[c]) continue;
      int lower = 0;
      for (int other = 0; other < count; ++other) lower += neighbour(other) < value ? 1 : 0;
      if (lower <= count / 2) result[c] = value;
    }
  }
}

// The mean of a line of 8-bit neighbours, in Pillow's arithmetic. The edge pixels repeat. Pillow's
// Gaussian blur is three of these each way.
struct BoxBlur {
  static constexpr int kBits = 24;
  static constexpr int kLargestRadius = 100;  // so that a line's sum fits in 16 bits

  int radius = 0;
  uint32_t inner_weight = 0;
  uint32_t outer_weight = 0;  // of the two pixels just beyond the radius
  bool is_vertical = false;

  static BoxBlur of(float radius, bool is_vertical) {
    const auto whole = static_cast<int>(radius);
    const auto inner = static_cast<uint32_t>(static_cast<float>(1 << kBits) / (radius * 2 + 1));
    return {whole, inner, ((1U << kBits) - (2 * whole + 1) * inner) / 2, is_vertical};
  }

  STOKER_PORTABLE uint32_t mean(uint32_t inner_sum, uint32_t outer_sum) const {
    return (inner_sum * inner_weight + outer_sum * outer_weight + (1U << (kBits - 1))) >> kBits;
  }
};

inline ImageType result_type(const BoxBlur& /*blur*/, ImageType type) { return type; }

template <class Input>
STOKER_PORTABLE void evaluate(const BoxBlur& blur, const Input& input, int x, int y,
                              float* result) {
  const Size size = input.type.size;
  for (int c = 0; c < input.type.channels; ++c) {
    const auto neighbour = [&](int i) {
      return static_cast<uint32_t>(blur.is_vertical
                                       ? input.at(x, clamped(y + i, 0, size.height - 1), c)
                                       : input.at(clamped(x + i, 0, size.width - 1), y, c));
    };
    uint32_t sum = 0;
    for (int i = -blur.radius; i <= blur.radius; ++i) sum += neighbour(i);
    result[c] = static_cast<float>(
        blur.mean(sum, neighbour(-blur.radius - 1) + neighbour(blur.radius + 1)));
  }
}

}  // namespace stoker
