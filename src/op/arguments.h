// Kinds of argument that several image ops take.
#pragma once

#include "base/text.h"
#include "op/operation.h"

namespace stoker {

inline constexpr int kMaxSide = 65535;
inline constexpr Bounds kSide = between(1, kMaxSide);

STOKER_NAMES(Filter, "nearest", "bilinear", "bicubic", "lanczos", "area", "hamming")
STOKER_NAMES(Interpolation, "nearest", "bilinear", "bicubic")
STOKER_NAMES(BorderMode, "constant", "nearest", "reflect", "wrap", "mirror", "pillow_constant",
             "scipy_constant", "scipy_wrap")

// The types that an op may be asked to give.
enum class PixelType : uint8_t { uint8, uint16, float32, float16, bfloat16 };
enum class FloatType : uint8_t { float32, float16, bfloat16 };
STOKER_NAMES(PixelType, "uint8", "uint16", "float32", "float16", "bfloat16")
STOKER_NAMES(FloatType, "float32", "float16", "bfloat16")
DType dtype_of(PixelType type);
DType dtype_of(FloatType type);

// One number for all channels, or one for each.
struct ChannelValues {
  std::vector<double> values = {0};

  // Throws an error that starts with `argument` when the image has another number of channels.
  void check(int channels, std::string_view argument) const;
  PerChannel for_image(Program& program, std::string_view argument) const;

  double operator[](size_t channel) const { return values[values.size() == 1 ? 0 : channel]; }
};
STOKER_DECLARE_ARGUMENT(ChannelValues, "float | Sequence[float]",
                        "a number, or one for each channel");

// Written (x, y); a single number is both.
STOKER_DECLARE_ARGUMENT(Point, "float | Sequence[float]", "a number or (x, y)");

// Written (low, high), or as one number: how far it reaches either side of the op's neutral value.
struct Spread {
  Interval interval;
  bool symmetric = true;

  Interval around(double neutral) const {
    return symmetric ? Interval{neutral - interval.high, neutral + interval.high} : interval;
  }
};
STOKER_DECLARE_ARGUMENT(Spread, Argument<Interval>::annotation(),
                        "a number that is not negative, or (low, high) with low <= high");

// Written as torchvision does: all sides, (left and right, top and bottom), or all four.
struct Margins {
  int left = 0;
  int top = 0;
  int right = 0;
  int bottom = 0;

  Rect around(Size size) const {
    return {-left, -top, left + size.width + right, top + size.height + bottom};
  }
};
STOKER_DECLARE_ARGUMENT(
    Margins, "int | Sequence[int]",
    "an integer, (left and right, top and bottom) or (left, top, right, bottom)");

// The arguments `interpolation` and `antialias`.
struct Resizing {
  Filter filter = Filter::bilinear;
  bool antialias = true;

  void declare(Parameters& parameters);
  void declare_interpolation(Parameters& parameters);
  void declare_antialias(Parameters& parameters);
  void resize(Program& program, Size size) const { program.resize(size, filter, antialias); }
};

// The arguments `fill` and `padding_mode`.
struct Padding {
  enum class Mode : uint8_t { constant, edge, symmetric, wrap, reflect };  // as in BorderMode

  ChannelValues fill;
  Mode mode = Mode::constant;

  void declare(Parameters& parameters);
  Border border(Program& program) const;
};
STOKER_NAMES(Padding::Mode, "constant", "edge", "symmetric", "wrap", "reflect")

// The arguments `interpolation`, `border` and `fill`.
struct Warping {
  Interpolation interpolation = Interpolation::bilinear;
  BorderMode border = BorderMode::constant;
  ChannelValues fill;

  void declare(Parameters& parameters);
  void declare_as_torchvision(Parameters& parameters);  // which has `fill` second
  void warp(Program& program, const Matrix& to_source, Size size) const;
  void displace(Program& program, std::span<const float> offsets, Size grid) const;
};

// Rounds as Python does, ties to even.
int round_to_even(double value);

inline double draw(Rng& rng, Interval interval) { return rng.uniform(interval.low, interval.high); }

template <class Items>
const auto& draw_item(Rng& rng, const Items& items) {
  return items[static_cast<size_t>(rng.below(std::ssize(items)))];
}

// Puts `count` of the items at the front, in a random order.
template <class Items>
void draw_to_front(Rng& rng, Items& items, size_t count) {
  for (size_t i = 0; i < count; ++i) {
    const auto choices = static_cast<int64_t>(items.size() - i);
    std::swap(items[i], items[i + static_cast<size_t>(rng.below(choices))]);
  }
}

// A size with a uniform share of an image's area. The logarithm of its width over its height is
// uniform too, so that a ratio and its inverse are equally likely.
Size draw_shape(Rng& rng, Size image, Interval share, Interval ratio);

// Such a rectangle within the image, or its middle when several draws do not fit.
Rect draw_resized_crop(Rng& rng, Size image, Interval share, Interval ratio);

// A rectangle anywhere within an image.
Rect draw_position(Rng& rng, Size size, Size image);

// A rectangle whose centre is any pixel of an image, cut off at the image's edges.
Rect draw_centre(Rng& rng, Size size, Size image);

// A rectangle in the middle of an image, placed as torchvision does; it may be the larger.
Rect centred(Size size, Size image);

}  // namespace stoker
