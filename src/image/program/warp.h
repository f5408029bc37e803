#pragma once

#include "image/program/border.h"
#include "image/program/matrix.h"
#include "image/program/resample.h"

namespace stoker {

enum class Interpolation : uint8_t { nearest, bilinear, bicubic };

// An affine or perspective warp.
struct Warp {
  Matrix to_source;  // from a pixel of the result to the input; (0, 0) is the first pixel's centre
  Size size;
  Interpolation interpolation = Interpolation::bilinear;
  Border border = {};
  bool to_float = false;  // the result is float32 on the input's scale, and so is not rounded
};

inline ImageType result_type(const Warp& warp, ImageType type) {
  type.size = warp.size;
  if (warp.to_float) type.dtype = DType::float32;
  return type;
}

// The cubic of Pillow's warps, which is sharper than that of its resizing.
inline constexpr float kWarpCubicSlope = -1;

// Applies the border modes that act on positions, not pixels. Returns false where the fill applies.
STOKER_PORTABLE inline bool place(double& position, int length, BorderMode mode) {
  position = clamped(position, -0x1p29, 0x1p29);
  const double last = length - 1;
  if (mode == BorderMode::pillow_constant) return position >= -0.5 && position < last + 0.5;
  const bool inside = position >= 0 && position <= last;
  if (mode == BorderMode::scipy_wrap && !inside && length > 1) {
    const double turns = std::floor(std::fabs(position) / last);
    position += last * (position < 0 ? turns + 1 : -turns);
  }
  return inside || mode != BorderMode::scipy_constant;
}

// Interpolates the input at one position. `warp` has an interpolation and a border.
template <class Kind, class Input>
STOKER_PORTABLE void sample_at(Point source, const Kind& warp, const Input& input, float* result) {
  const bool inside = place(source.x, input.type.size.width, warp.border.mode) &&
                      place(source.y, input.type.size.height, warp.border.mode);
  for (int c = 0; c < input.type.channels; ++c) result[c] = inside ? 0 : warp.border.fill[c];
  if (!inside) return;
  if (warp.interpolation == Interpolation::nearest) {
    add_pixel(input, warp.border, static_cast<int>(std::floor(source.x + 0.5)),
              static_cast<int>(std::floor(source.y + 0.5)), 1, result);
    return;
  }
  const int reach = warp.interpolation == Interpolation::bicubic ? 2 : 1;
  const auto weight = [reach](double offset) {
    const auto distance = static_cast<float>(std::fabs(offset));
    return reach == 1 ? 1 - distance : cubic(distance, kWarpCubicSlope);
  };
  const int left = static_cast<int>(std::floor(source.x));
  const int top = static_cast<int>(std::floor(source.y));
  for (int row = top + 1 - reach; row <= top + reach; ++row) {
    for (int column = left + 1 - reach; column <= left + reach; ++column) {
      add_pixel(input, warp.border, column, row, weight(column - source.x) * weight(row - source.y),
                result);
    }
  }
}

template <class Input>
STOKER_PORTABLE void evaluate(const Warp& warp, const Input& input, int x, int y, float* result) {
  sample_at(warp.to_source({static_cast<double>(x), static_cast<double>(y)}), warp, input, result);
}

}  // namespace stoker
