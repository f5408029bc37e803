#include "video/color.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "image/kernel/yuv.h"

namespace stoker::video {
namespace {

constexpr int kStripRows = 16;
constexpr int kDeepestForKernel = 14;

// Takes samples to red, green and blue from 0 to 255.
struct Formula {
  double step;  // between the samples that are one level apart at 8 bits
  double black;
  double luma;
  double red_v, green_u, green_v, blue_u;

  explicit Formula(const Picture& picture) : step(1 << (picture.depth - 8)) {
    // The shares of red and blue in luma, in the order of Matrix, from table 4 of ITU-T H.273.
    constexpr std::array<std::array<double, 2>, 6> kShares = {
        {{.299, .114}, {.2126, .0722}, {.2627, .0593}, {.3, .11}, {.212, .087}, {0, 0}}};
    const auto [red, blue] = kShares[static_cast<size_t>(picture.matrix)];
    const double full = 255 * step / ((1 << picture.depth) - 1);
    const double chroma = picture.is_full_range ? full : 255.0 / 224;
    black = picture.is_full_range ? 0 : 16;
    luma = picture.is_full_range ? full : 255.0 / 219;
    red_v = 2 * (1 - red) * chroma;
    blue_u = 2 * (1 - blue) * chroma;
    green_u = -blue_u * blue / (1 - red - blue);
    green_v = -red_v * red / (1 - red - blue);
  }

  YuvFactors fixed(int depth) const {
    const auto scaled = [](double factor) {
      return static_cast<int16_t>(std::lround(factor * 8192));
    };
    return {depth,           static_cast<int16_t>(black),
            scaled(luma),    scaled(red_v),
            scaled(green_u), scaled(green_v),
            scaled(blue_u)};
  }
};

int sample_at(const Picture& picture, int channel, int x, int y) {
  const Component& component = picture.components[channel];
  const uint8_t* sample =
      component.row_of_pixel(y) + ptrdiff_t{x >> component.shift_x} * component.step;
  return picture.depth > 8 ? sample[0] | sample[1] << 8 : sample[0];
}

std::array<double, 3> rgb_at(const Picture& picture, const Formula& formula, int x, int y) {
  const auto level = [&](int channel) { return sample_at(picture, channel, x, y) / formula.step; };
  const double grey = (level(0) - formula.black) * formula.luma;
  if (picture.channels == 1) return {grey, grey, grey};
  if (picture.matrix == Matrix::rgb)
    return {grey, level(1) * formula.luma, level(2) * formula.luma};
  const double u = level(1) - 128;
  const double v = level(2) - 128;
  return {grey + formula.red_v * v, grey + formula.green_u * u + formula.green_v * v,
          grey + formula.blue_u * u};
}

// The definition, for any pixel format.
template <class T>
void convert_plainly(const Picture& picture, const Formula& formula, Color color, Rect row,
                     T* out) {
  constexpr double kScale = sizeof(T) == 1 ? 1 : 257;
  for (int x = row.x; x < row.right(); ++x) {
    if (color == Color::stored) {
      for (int channel = 0; channel < picture.channels; ++channel) {
        *out++ = static_cast<T>(sample_at(picture, channel, x, row.y));
      }
      continue;
    }
    for (const double value : rgb_at(picture, formula, x, row.y)) {
      *out++ = static_cast<T>(std::lrint(std::clamp(value, 0.0, 255.0) * kScale));
    }
  }
}

// In place, and with Pillow's weights.
template <class T>
void turn_grey(T* row, int pixels) {
  for (ptrdiff_t x = 0; x < pixels; ++x) {
    const T* rgb = row + 3 * x;
    row[x] = static_cast<T>((rgb[0] * 19595U + rgb[1] * 38470U + rgb[2] * 7471U + 0x8000) >> 16);
  }
}

bool suits_kernel(const Picture& picture, const DecodeRequest& request) {
  const int step = picture.depth > 8 ? 2 : 1;
  return yuv_kernels() != nullptr && request.color != Color::stored &&
         request.dtype == DType::uint8 && picture.channels == 3 && picture.matrix != Matrix::rgb &&
         picture.depth <= kDeepestForKernel &&
         std::ranges::all_of(picture.components, [&](const Component& component) {
           return component.step == step && component.shift_x <= 1;
         });
}

YuvRow row_for_kernel(const Picture& picture, int x, int y) {
  const auto start = [&](const Component& component) {
    return component.row_of_pixel(y) + ptrdiff_t{x >> component.shift_x} * component.step;
  };
  const auto& [luma, blue, red] = picture.components;
  return {start(luma), start(blue), start(red), blue.shift_x == 1};
}

template <class T>
void convert_to(const Picture& picture, const DecodeRequest& request, RowSink& sink) {
  const Formula formula(picture);
  const YuvFactors factors = formula.fixed(picture.depth);
  const bool uses_kernel = suits_kernel(picture, request);
  const Rect crop = request.crop;
  // The kernel starts at a pixel that has a chroma sample of its own.
  const int left = crop.x & ~1;
  const int width = crop.right() - left;
  thread_local std::vector<T> memory;
  memory.resize(size_t{3} * width * kStripRows);
  const ImageView strip{reinterpret_cast<std::byte*>(memory.data()),
                        {width, kStripRows},
                        channels_of(request.color, picture.channels),
                        request.dtype,
                        static_cast<ptrdiff_t>(3 * sizeof(T)) * width};
  for (int top = 0; top < crop.height; top += kStripRows) {
    const int rows = std::min(kStripRows, crop.height - top);
    for (int i = 0; i < rows; ++i) {
      const int y = crop.y + top + i;
      if (uses_kernel) {
        yuv_kernels()->to_rgb(factors, row_for_kernel(picture, left, y), strip.row<uint8_t>(i),
                              width);
      } else {
        convert_plainly(picture, formula, request.color, {left, y, width, 1}, strip.row<T>(i));
      }
      if (request.color == Color::gray) turn_grey(strip.row<T>(i), width);
    }
    sink.accept(strip.crop({crop.x - left, 0, crop.width, rows}), top);
  }
}

}  // namespace

void convert(const Picture& picture, const DecodeRequest& request, RowSink& sink) {
  if (request.dtype == DType::uint8) return convert_to<uint8_t>(picture, request, sink);
  convert_to<uint16_t>(picture, request, sink);
}

}  // namespace stoker::video
