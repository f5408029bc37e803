#pragma once

#include "image/program/byte_color.h"
#include "image/program/warp.h"

namespace stoker {

// A warp as torchvision does it on tensors, through grid_sample(). Rounding errors decide which
// pixel is the nearest, so this keeps its single precision and its order of operations.
struct TorchWarp {
  Matrix to_grid;  // in which the input runs from -1 to 1
  Size size;
  bool is_perspective = false;
  bool is_fused = false;  // as torch's matrix product is on some processors
  bool is_nearest = true;
  bool has_fill = false;  // or else the border is black, and blends with the image only once
  PerChannel fill = {};

  // Where a pixel comes from, with (0, 0) at the first pixel's centre. All positions that touch no
  // pixel become -1.
  STOKER_PORTABLE float locate(int axis, int x, int y, int length) const {
    const auto centred = [&](int at, int side) {
      return static_cast<float>(at) + (is_perspective ? 0.5F : static_cast<float>(1 - side) / 2);
    };
    const float across = centred(x, size.width);
    const float down = centred(y, size.height);
    const auto row = [&](int i) {
      const auto entry = [&](int j) { return static_cast<float>(to_grid.m[i][j]); };
      const float first = across * entry(0);
      return (is_fused ? fused(down, entry(1), first) : first + down * entry(1)) + entry(2);
    };
    const float in_grid = is_perspective ? row(axis) / row(2) - 1 : row(axis);
    const auto end = static_cast<float>(length);
    const float exact = fused(in_grid + 1, end / 2, -0.5F);
    const float position = is_nearest ? std::rint(exact) : exact;
    return (position > -1) & (position < end) ? position : -1;
  }

  // The same map, as Warp takes it.
  Matrix to_source(Size input) const {
    const double shift = is_perspective ? 0 : 1;
    const Matrix centring =
        is_perspective ? Matrix::translation(0.5, 0.5)
                       : Matrix::translation((1 - size.width) / 2.0, (1 - size.height) / 2.0);
    Matrix from_grid =
        Matrix::translation((shift * input.width - 1) / 2, (shift * input.height - 1) / 2);
    from_grid.m[0][0] = input.width / 2.0;
    from_grid.m[1][1] = input.height / 2.0;
    return from_grid * to_grid * centring;
  }

  // How much of a pixel at this position lies inside the input.
  STOKER_PORTABLE static float coverage(float position, int length) {
    const float to_end = static_cast<float>(length) - position;
    return clamped(position + 1 < to_end ? position + 1 : to_end, 0.0F, 1.0F);
  }
};

inline ImageType result_type(const TorchWarp& warp, ImageType type) {
  type.size = warp.size;
  return type;
}

// `value(across, down)` gives one channel or a vector of them, and is 0 outside the input.
template <class Value, class Read>
STOKER_PORTABLE Value interpolate_as_torch(float across, float down, const Read& value) {
  return value(0, 0) * ((1 - down) * (1 - across)) + value(1, 0) * ((1 - down) * across) +
         value(0, 1) * (down * (1 - across)) + value(1, 1) * (down * across);
}

template <class Input>
STOKER_PORTABLE void evaluate(const TorchWarp& warp, const Input& input, int x, int y,
                              float* result) {
  const Size size = input.type.size;
  const float from_x = warp.locate(0, x, y, size.width);
  const float from_y = warp.locate(1, x, y, size.height);
  const float left = std::floor(from_x);
  const float top = std::floor(from_y);
  const float covered =
      TorchWarp::coverage(from_x, size.width) * TorchWarp::coverage(from_y, size.height);
  for (int c = 0; c < input.type.channels; ++c) {
    auto value =
        interpolate_as_torch<float>(from_x - left, from_y - top, [&](int across, int down) {
          const int column = static_cast<int>(left) + across;
          const int row = static_cast<int>(top) + down;
          const bool is_inside =
              column >= 0 && column < size.width && row >= 0 && row < size.height;
          return is_inside ? input.at(column, row, c) : 0.0F;
        });
    if (warp.has_fill) value = value * covered + warp.fill[c] * (1 - covered);
    result[c] = input.type.dtype == DType::uint8 ? std::rint(value) : value;
  }
}

}  // namespace stoker
