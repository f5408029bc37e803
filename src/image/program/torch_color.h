// The changes of 8-bit RGB pixels that only torchvision has.
#pragma once

#include "image/program/byte_color.h"

namespace stoker {

// torchvision's turn of the hue on tensors, through floats. Its two APIs round differently.
struct TorchHue {
  float turn = 0;
  bool is_second_api = false;

  STOKER_PORTABLE Triple operator()(Triple rgb) const {
    const auto fraction = [&](int level) {
      const auto value = static_cast<float>(level);
      return is_second_api ? value * static_cast<float>(1.0 / 255) : value / 255;
    };
    const float high = fraction(highest(rgb));
    const float spread = high - fraction(lowest(rgb));
    const float saturation = spread / (spread > 0 ? high : 1);
    const bool is_red = rgb.first == highest(rgb);
    const bool is_green = rgb.second == highest(rgb);
    const auto lack = [&](int level) {
      return (high - fraction(level)) / (spread > 0 ? spread : 1);
    };
    const float added = lack(is_red ? rgb.third : is_green ? rgb.first : rgb.second);
    const float taken = lack(is_red ? rgb.second : is_green ? rgb.third : rgb.first);
    const float sixths = (is_red ? 0.0F : is_green ? 2.0F : 4.0F) + added - taken;
    const auto wrapped = [](float turns) { return turns - std::floor(turns); };
    const float hue = wrapped((is_second_api ? sixths * (1.0F / 6) : sixths / 6) + 1);

    const float turned = wrapped(hue + turn) * 6;
    const auto sixth = static_cast<int>(turned);
    const float rest = turned - static_cast<float>(sixth);
    const float rising =
        is_second_api ? saturation * rest + (1 - saturation) : 1 - saturation * (1 - rest);
    const auto level = [&](float share) {
      return static_cast<int>(clamped(high * share, 0.0F, 1.0F) * 255.999F);
    };
    const int between = level((sixth & 1) != 0 ? 1 - saturation * rest : rising);
    return in_sixth(sixth, level(1), between, level(1 - saturation));
  }
};

struct PermuteChannels {
  Triple sources = {0, 1, 2};

  STOKER_PORTABLE Triple operator()(Triple rgb) const {
    const auto pick = [&](int c) { return c == 0 ? rgb.first : c == 1 ? rgb.second : rgb.third; };
    return {pick(sources.first), pick(sources.second), pick(sources.third)};
  }
};

inline ImageType result_type(const TorchHue& /*hue*/, ImageType type) { return type; }
inline ImageType result_type(const PermuteChannels& /*permute*/, ImageType type) { return type; }

template <class Input>
STOKER_PORTABLE void evaluate(const TorchHue& hue, const Input& input, int x, int y,
                              float* result) {
  store_triple(hue(triple_at(input, x, y)), result);
}

template <class Input>
STOKER_PORTABLE void evaluate(const PermuteChannels& permute, const Input& input, int x, int y,
                              float* result) {
  store_triple(permute(triple_at(input, x, y)), result);
}

}  // namespace stoker
