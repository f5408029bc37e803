// Colour arithmetic on 8-bit pixels as other libraries do it, rounding included. The functions have
// no branch that a compiler cannot turn into a selection, so that loops over them are vectorised.
#pragma once

#include "image/program/tone.h"

namespace stoker {

struct Triple {
  int first;
  int second;
  int third;
};

STOKER_PORTABLE constexpr int highest(Triple pixel) {
  const int of_two = pixel.first > pixel.second ? pixel.first : pixel.second;
  return of_two > pixel.third ? of_two : pixel.third;
}

STOKER_PORTABLE constexpr int lowest(Triple pixel) {
  return -highest({-pixel.first, -pixel.second, -pixel.third});
}

// A grey pixel gives its value three times.
template <class Input>
STOKER_PORTABLE Triple triple_at(const Input& input, int x, int y) {
  const auto at = [&](int c) { return static_cast<int>(input.at(x, y, c % input.type.channels)); };
  return {at(0), at(1), at(2)};
}

STOKER_PORTABLE inline void store_triple(Triple pixel, float* result) {
  result[0] = static_cast<float>(pixel.first);
  result[1] = static_cast<float>(pixel.second);
  result[2] = static_cast<float>(pixel.third);
}

// A fused multiply and add, whether or not the processor has one.
STOKER_PORTABLE inline float fused(float first, float second, float added) {
  return static_cast<float>(static_cast<double>(first) * second + added);
}

enum class Library : uint8_t { pillow, torch, opencv, torch_v2 };

STOKER_PORTABLE inline int gray_of(Library library, Triple rgb) {
  const auto [red, green, blue] = rgb;
  if (library == Library::opencv) return (9798 * red + 19235 * green + 3735 * blue + 16384) >> 15;
  if (library == Library::pillow) {
    return (kGrayRed * red + kGrayGreen * green + kGrayBlue * blue + 32768) >> 16;
  }
  const float of_red = 0.2989F * static_cast<float>(red);
  if (library == Library::torch_v2) {
    return static_cast<int>(
        fused(0.114F, static_cast<float>(blue), fused(0.587F, static_cast<float>(green), of_red)));
  }
  return static_cast<int>(of_red + 0.587F * static_cast<float>(green) +
                          0.114F * static_cast<float>(blue));
}

// Moves each value away from grey by a factor: from the pixel's own grey, which changes saturation,
// or from the image's mean, which changes contrast.
struct GrayBlend {
  Library library = Library::pillow;
  double factor = 1;
  int channels = 3;  // of the result: 1 or 3
  bool from_mean = false;

  STOKER_PORTABLE int operator()(float gray, int given) const {
    const auto value = static_cast<float>(given);
    const float half = library == Library::opencv && !from_mean ? 0.5F : 0;
    const auto share = static_cast<float>(factor);
    const auto rest = static_cast<float>(1 - factor);
    const float blended = library == Library::pillow     ? gray + share * (value - gray)
                          : library == Library::torch_v2 ? fused(rest, gray, share * value)
                                                         : share * value + rest * gray + half;
    return static_cast<int>(clamped(blended, 0.0F, 255.0F));
  }

  STOKER_PORTABLE Triple operator()(float gray, Triple rgb) const {
    return {(*this)(gray, rgb.first), (*this)(gray, rgb.second), (*this)(gray, rgb.third)};
  }
};

inline ImageType result_type(const GrayBlend& blend, ImageType type) {
  type.channels = blend.channels;
  return type;
}

template <class Input>
STOKER_PORTABLE float gray_at(Library library, const Input& input, int x, int y) {
  if (input.type.channels == 1) return input.at(x, y, 0);
  return static_cast<float>(gray_of(library, triple_at(input, x, y)));
}

template <class Input>
STOKER_PORTABLE void evaluate(const GrayBlend& blend, const Input& input, int x, int y,
                              float* result) {
  const float gray =
      blend.from_mean ? input.statistics->mean_gray : gray_at(blend.library, input, x, y);
  store_triple(blend(gray, triple_at(input, x, y)), result);
}

// Pillow's hue runs from 0 to 255. It mixes single and double precision just so.
STOKER_PORTABLE inline Triple pillow_hsv_of(Triple rgb) {
  const int high = highest(rgb);
  const int spread = high - lowest(rgb);
  const auto divisor = static_cast<float>(spread > 0 ? spread : 1);
  const bool is_red = rgb.first == high;
  const bool is_green = rgb.second == high;
  const int added = is_red ? rgb.third : is_green ? rgb.first : rgb.second;
  const int taken = is_red ? rgb.second : is_green ? rgb.third : rgb.first;
  const double start = is_red ? 0 : is_green ? 2 : 4;
  const auto sixths = static_cast<float>(start + static_cast<float>(high - added) / divisor -
                                         static_cast<float>(high - taken) / divisor);
  const double turns = sixths / 6.0 + 1;
  const auto hue = static_cast<float>(turns - static_cast<int>(turns));
  const float saturation = static_cast<float>(spread) / static_cast<float>(high > 0 ? high : 1);
  return {static_cast<int>(hue * 255.0), static_cast<int>(saturation * 255.0), high};
}

// The channels in one sixth of the colour wheel, where one is highest, one lowest and one between.
STOKER_PORTABLE inline Triple in_sixth(int sixth, int high, int between, int low) {
  const auto channel = [&](int phase) {
    const int turned = phase >= 6 ? phase - 6 : phase;
    return turned < 2 ? high : turned == 3 || turned == 4 ? low : between;
  };
  return {channel(sixth + 1), channel(sixth + 5), channel(sixth + 3)};
}

// The exact results are never within rounding error of a half, so whole numbers give Pillow's.
STOKER_PORTABLE inline Triple rgb_of_pillow_hsv(Triple hsv) {
  const auto [hue, saturation, high] = hsv;
  const int sixth = hue * 6 / 255;
  const int rest = hue * 6 - sixth * 255;
  const int fall = (sixth & 1) != 0 ? rest : 255 - rest;
  const int between = (high * (255 * 255 - saturation * fall) + 255 * 255 / 2) / (255 * 255);
  return in_sixth(sixth, high, between, (high * (255 - saturation) + 127) / 255);
}

// OpenCV's hue runs from 0 to 179. It multiplies by reciprocals with 12 bits of fraction.
STOKER_PORTABLE inline Triple opencv_hsv_of(Triple rgb) {
  const auto [red, green, blue] = rgb;
  const int high = highest(rgb);
  const int spread = high - lowest(rgb);
  const auto quotient = [](int dividend, int scale, int divisor) {
    const double reciprocal = std::rint(scale * 4096.0 / (divisor > 0 ? divisor : 1));
    return (dividend * static_cast<int>(reciprocal) + 2048) >> 12;
  };
  const int sixths = red == high     ? green - blue
                     : green == high ? blue - red + 2 * spread
                                     : red - green + 4 * spread;
  const int hue = quotient(sixths, 30, spread);
  return {hue < 0 ? hue + 180 : hue, quotient(spread, 255, high), high};
}

// OpenCV's vector code rounds down, and its code for the rest of a row adds a `half` first.
inline constexpr int kOpenCvVectorPixels = 32;

STOKER_PORTABLE inline Triple rgb_of_opencv_hsv(Triple hsv, float half) {
  const float sixths = static_cast<float>(hsv.first) * (6.0F / 180);
  const float saturation = static_cast<float>(hsv.second) * (1.0F / 255);
  const float high = static_cast<float>(hsv.third) * (1.0F / 255);
  const auto sixth = static_cast<int>(sixths);
  const float rest = sixths - static_cast<float>(sixth);
  const auto level = [&](float fall) {
    return static_cast<int>(high * (1 - saturation * fall) * 255 + half);
  };
  return in_sixth(sixth, level(0), level((sixth & 1) != 0 ? rest : 1 - rest), level(1));
}

// OpenCV's 8-bit CIE L*a*b*, for sRGB and daylight (D65), is all tables and fixed point.
struct LabTables {
  uint16_t linear[256];      // an sRGB value's light, where 255 * 8 is white
  uint16_t cube_root[3072];  // CIE's f() of such a light, in units of 2^-15
  uint16_t light[256];       // Y of a lightness, in units of 2^-14
  uint16_t root[256];        // f(Y) of a lightness, likewise
  uint8_t encoded[4096];     // the sRGB value of a light in units of 2^-12
  int to_xyz[3][3];          // in units of 2^-12, with white at (1, 1, 1)
  int to_rgb[3][3];

  static const LabTables& get();
};

STOKER_PORTABLE inline Triple multiplied(const int (&matrix)[3][3], Triple column, int shift) {
  const auto row = [&](int i) {
    return (matrix[i][0] * column.first + matrix[i][1] * column.second +
            matrix[i][2] * column.third + (1 << (shift - 1))) >>
           shift;
  };
  return {row(0), row(1), row(2)};
}

STOKER_PORTABLE inline Triple lab_of(const LabTables& tables, Triple rgb) {
  const Triple xyz = multiplied(
      tables.to_xyz,
      {tables.linear[rgb.first], tables.linear[rgb.second], tables.linear[rgb.third]}, 12);
  const int x = tables.cube_root[xyz.first];
  const int y = tables.cube_root[xyz.second];
  const int z = tables.cube_root[xyz.third];
  const auto level = [](int fixed) { return clamped((fixed + (1 << 14)) >> 15, 0, 255); };
  return {level((116 * 255 + 50) / 100 * y - ((16 * 255 << 15) + 50) / 100),
          level(500 * (x - y) + (128 << 15)), level(200 * (y - z) + (128 << 15))};
}

STOKER_PORTABLE inline Triple rgb_of_lab(const LabTables& tables, Triple lab) {
  constexpr int kOne = 1 << 14;
  const auto cube = [](int root) {
    return root <= 3390 ? root * 108 / 841 - kOne * 16 / 116 * 108 / 841
                        : root * root / kOne * root / kOne;
  };
  const int root = tables.root[lab.first];
  const int a_over_500 = ((5 * lab.second * 53687 + 128) >> 13) - 128 * kOne / 500;
  const int b_over_200 = ((lab.third * 41943 + 16) >> 9) - 128 * kOne / 200 + 1;
  const Triple light =
      multiplied(tables.to_rgb,
                 {cube(root + a_over_500), tables.light[lab.first], cube(root - b_over_200)}, 14);
  const auto encode = [&](int value) -> int { return tables.encoded[clamped(value, 0, 4095)]; };
  return {encode(light.first), encode(light.second), encode(light.third)};
}

// From 8-bit RGB to another colour space, or back.
struct ChangeColorSpace {
  enum class Space : uint8_t { pillow_hsv, opencv_hsv, lab };

  Space space = Space::pillow_hsv;
  bool to_rgb = false;
  Attachment attachment = {};  // for Lab, its tables

  static ChangeColorSpace of(Space space, bool to_rgb);
};

inline ImageType result_type(const ChangeColorSpace& /*change*/, ImageType type) { return type; }

template <class Input>
STOKER_PORTABLE void evaluate(const ChangeColorSpace& change, const Input& input, int x, int y,
                              float* result) {
  const Triple pixel = triple_at(input, x, y);
  if (change.space == ChangeColorSpace::Space::pillow_hsv) {
    store_triple(change.to_rgb ? rgb_of_pillow_hsv(pixel) : pillow_hsv_of(pixel), result);
  } else if (change.space == ChangeColorSpace::Space::opencv_hsv) {
    const bool is_in_vector = x / kOpenCvVectorPixels < input.type.size.width / kOpenCvVectorPixels;
    const float half = is_in_vector ? 0 : 0.5F;
    store_triple(change.to_rgb ? rgb_of_opencv_hsv(pixel, half) : opencv_hsv_of(pixel), result);
  } else {
    const LabTables& tables = *input.template read<LabTables>(change.attachment);
    store_triple(change.to_rgb ? rgb_of_lab(tables, pixel) : lab_of(tables, pixel), result);
  }
}

}  // namespace stoker
