// Curves that act on each value alone: for 8-bit images, lookup tables. On those they give exactly
// what Pillow gives, which mostly rounds down.
#pragma once

#include "image/program/pixel.h"

namespace stoker {

inline constexpr int kLevels = 256;

// Statistics of one image. Only those that the primitive needs are filled in.
struct Statistics {
  PerChannel low;
  PerChannel high;
  PerChannel mean;
  float mean_gray = 0;
  uint8_t equalized[kMaxChannels][kLevels];  // by level_of, from equalization_table
  const uint8_t* tile_tables = nullptr;      // for Clahe: a table for each tile, row by row
};

enum class Statistic : uint8_t { none, range, mean, mean_gray, equalized };

enum class Curve : uint8_t {
  invert,
  solarize,          // inverts from `threshold` up
  solarize_add,      // adds `amount` below `threshold`
  posterize,         // keeps `amount` of 8 bits
  gamma,             // gain * value^amount, on a scale where white is 1
  add,               // `amount`, rounding to nearest
  brightness,        // moves away from black by the factor `amount`
  contrast,          // the same from the image's mean grey
  channel_contrast,  // the same from each channel's mean, rounding to nearest
  autocontrast,
  torch_autocontrast,  // of 8-bit images, as torchvision's first API rounds it
  torch_v2_autocontrast,
  equalize,
  shift,  // adds `amount`, keeping within the image's lowest and highest values
};

struct Tone {
  Curve curve = Curve::invert;
  float amount = 0;
  float threshold = 0;
  float gain = 1;
};

inline ImageType result_type(const Tone& /*tone*/, ImageType type) { return type; }

STOKER_PORTABLE constexpr Statistic statistic_for(const Tone& tone) {
  switch (tone.curve) {
    case Curve::contrast:
      return Statistic::mean_gray;
    case Curve::channel_contrast:
      return Statistic::mean;
    case Curve::autocontrast:
    case Curve::torch_autocontrast:
    case Curve::torch_v2_autocontrast:
    case Curve::shift:
      return Statistic::range;
    case Curve::equalize:
      return Statistic::equalized;
    default:
      return Statistic::none;
  }
}

// Clamps to the image's range, and rounds down if it holds integers.
STOKER_PORTABLE inline float quantized(float value, const ImageType& type) {
  value = clamped(value, 0.0F, type.white);
  return is_floating(type.dtype) ? value : std::floor(value);
}

// The largest factor that Saturate and Sharpen take.
inline constexpr float kMaxBlendFactor = 100;

// `base` at factor 0 and `value` at factor 1, as Pillow's ImageEnhance blends.
STOKER_PORTABLE inline float blend(float base, float value, float factor, const ImageType& type) {
  return quantized(base + factor * (value - base), type);
}

// The weights of ITU-R BT.601, in 65536ths.
inline constexpr int kGrayRed = 19595;
inline constexpr int kGrayGreen = 38470;
inline constexpr int kGrayBlue = 7471;

template <class Input>
STOKER_PORTABLE float gray_at(const Input& input, int x, int y) {
  if (input.type.channels < 3) return input.at(x, y, 0);
  const float sum =
      kGrayRed * input.at(x, y, 0) + kGrayGreen * input.at(x, y, 1) + kGrayBlue * input.at(x, y, 2);
  return is_floating(input.type.dtype) ? sum / 65536 : std::floor((sum + 32768) / 65536);
}

// Which of a histogram's bins holds a value.
STOKER_PORTABLE inline int level_of(float value, const ImageType& type) {
  return rounded(value * (255 / type.white), 0, 255);
}

STOKER_PORTABLE inline void equalization_table(const uint32_t* histogram, uint8_t* table) {
  uint32_t total = 0;
  uint32_t in_last_bin = 0;
  for (int level = 0; level < kLevels; ++level) {
    total += histogram[level];
    if (histogram[level] > 0) in_last_bin = histogram[level];
  }
  const uint32_t interval = (total - in_last_bin) / 255;
  uint32_t below = interval / 2;
  for (uint32_t level = 0; level < kLevels; ++level) {
    table[level] =
        static_cast<uint8_t>(interval == 0 ? level : clamped(below / interval, 0U, 255U));
    below += histogram[level];
  }
}

STOKER_PORTABLE inline float stretched(float value, float low, float high, const ImageType& type) {
  if (high <= low) return value;
  const double scale = static_cast<double>(type.white) / (high - low);
  // `volatile` keeps the compiler from using a fused multiply-add, which would round differently.
  const volatile double scaled = value * scale;
  const volatile double offset = low * scale;
  const double result = scaled - offset;
  return quantized(static_cast<float>(is_floating(type.dtype) ? result : std::floor(result)), type);
}

STOKER_PORTABLE inline float shifted_within(float value, const Statistics& statistics,
                                            int channels) {
  float low = statistics.low[0];
  float high = statistics.high[0];
  for (int c = 1; c < channels; ++c) {
    if (statistics.low[c] < low) low = statistics.low[c];
    if (statistics.high[c] > high) high = statistics.high[c];
  }
  return clamped(value, low, high);
}

STOKER_PORTABLE inline float apply_curve(const Tone& tone, const ImageType& type,
                                         const Statistics* statistics, int channel, float value) {
  const float white = type.white;
  const bool integers = !is_floating(type.dtype);
  switch (tone.curve) {
    case Curve::invert:
      return white - value;
    case Curve::solarize:
      return value >= tone.threshold ? white - value : value;
    case Curve::solarize_add:
      return value < tone.threshold ? clamped(value + tone.amount, 0.0F, white) : value;
    case Curve::posterize: {
      const auto levels = static_cast<float>(1 << static_cast<int>(tone.amount));
      const float interval = (integers ? white + 1 : white) / levels;
      return clamped(std::floor(value / interval), 0.0F, levels - 1) * interval;
    }
    case Curve::gamma: {
      const double top = integers ? white + 0.999 : white;
      const double share = clamped(static_cast<double>(value) / white, 0.0, 1.0);
      const double result = top * tone.gain * std::pow(share, static_cast<double>(tone.amount));
      return quantized(static_cast<float>(integers ? std::floor(result) : result), type);
    }
    case Curve::add:
      return clamped(value + tone.amount, 0.0F, white);
    case Curve::brightness:
      return blend(0, value, tone.amount, type);
    case Curve::contrast: {
      const float mean = statistics->mean_gray;
      return blend(integers ? std::floor(mean + 0.5F) : mean, value, tone.amount, type);
    }
    case Curve::channel_contrast: {
      const float mean = statistics->mean[channel];
      return clamped(mean + tone.amount * (value - mean), 0.0F, white);
    }
    case Curve::autocontrast:
      return stretched(value, statistics->low[channel], statistics->high[channel], type);
    case Curve::torch_autocontrast:
    case Curve::torch_v2_autocontrast: {
      const float above = value - statistics->low[channel];
      const float range = statistics->high[channel] - statistics->low[channel];
      if (range <= 0) return value;
      const bool divides = tone.curve == Curve::torch_v2_autocontrast;
      return quantized(divides ? above / (range * (1.0F / 255)) : above * (1 / range * 255), type);
    }
    case Curve::equalize:
      return statistics->equalized[channel][level_of(value, type)] * (white / 255);
    case Curve::shift:
      return shifted_within(value + tone.amount, *statistics, type.channels);
  }
  return value;
}

template <class Input>
STOKER_PORTABLE void evaluate(const Tone& tone, const Input& input, int x, int y, float* result) {
  for (int c = 0; c < input.type.channels; ++c) {
    result[c] = apply_curve(tone, input.type, input.statistics, c, input.at(x, y, c));
  }
}

}  // namespace stoker
