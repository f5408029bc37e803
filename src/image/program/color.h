// The primitives that mix the first three channels. They leave any others as they are.
#pragma once

#include "image/program/tone.h"

namespace stoker {

// Moves each pixel away from its own grey by a factor.
struct Saturate {
  float factor = 1;
  int channels = 3;  // of the result; it may differ from the input's only at factor 0
};

inline ImageType result_type(const Saturate& saturate, ImageType type) {
  type.channels = saturate.channels;
  return type;
}

template <class Input>
STOKER_PORTABLE void evaluate(const Saturate& saturate, const Input& input, int x, int y,
                              float* result) {
  const float gray = gray_at(input, x, y);
  for (int c = 0; c < saturate.channels; ++c) {
    if (c >= 3) {
      result[c] = input.at(x, y, c);
    } else if (saturate.factor == 0) {
      result[c] = gray;
    } else {
      result[c] = blend(gray, input.at(x, y, c), saturate.factor, input.type);
    }
  }
}

// Changes hue, saturation and value as the HSV model has them. The value is a pixel's highest
// channel, and a gain takes it no further than white.
struct Hsv {
  float turns = 0;  // of the colour wheel, from red towards green
  float saturation = 1;
  float value = 1;
};

inline ImageType result_type(const Hsv& /*hsv*/, ImageType type) { return type; }

template <class Input>
STOKER_PORTABLE void evaluate(const Hsv& hsv, const Input& input, int x, int y, float* result) {
  for (int c = 0; c < input.type.channels; ++c) result[c] = input.at(x, y, c);
  const float red = result[0];
  const float green = result[1];
  const float blue = result[2];
  const float high = std::fmax(red, std::fmax(green, blue));
  const float spread = high - std::fmin(red, std::fmin(green, blue));
  float gain = hsv.value;
  if (gain > 1 && high * gain > input.type.white) gain = std::fmax(input.type.white / high, 1.0F);
  if (spread <= 0) {
    for (int c = 0; c < 3; ++c) result[c] *= gain;
    return;
  }
  float sixths = 4 + (red - green) / spread;
  if (high == green) sixths = 2 + (blue - red) / spread;
  if (high == red) sixths = (green - blue) / spread;
  const float new_spread = std::fmin(spread * hsv.saturation, high);
  for (int c = 0; c < 3; ++c) {
    float phase = sixths + 6 * hsv.turns + static_cast<float>(5 - 2 * c);
    phase -= 6 * std::floor(phase / 6);
    result[c] = gain * (high - new_spread * clamped(std::fmin(phase, 4 - phase), 0.0F, 1.0F));
  }
}

}  // namespace stoker
