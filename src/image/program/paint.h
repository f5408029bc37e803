#pragma once

#include "image/program/pixel.h"

namespace stoker {

// Within a rectangle, replaces the pixels with a colour or adds it to them, with Gaussian noise.
struct Paint {
  Rect area;
  PerChannel value = {};
  float sigma = 0;
  uint32_t key = 0;     // of the noise
  bool adds = false;    // or else replaces
  bool clamps = false;  // to the range from 0 to white

  constexpr bool is_plain() const { return !adds && !clamps && sigma == 0; }
};

inline ImageType result_type(const Paint& /*paint*/, ImageType type) { return type; }

// The noise is hashed in 32 bits, which vectors multiply quickly.
inline constexpr uint32_t kNoiseStride = 0x9e3779b1;
inline constexpr uint32_t kNoiseFirstFactor = 0x7feb352d;
inline constexpr uint32_t kNoiseSecondFactor = 0x846ca68b;

// A standard normal number, by Box and Muller's method from the two halves of one hash.
STOKER_PORTABLE inline float noise_at(uint32_t key, uint32_t index) {
  uint32_t bits = (index * kNoiseStride) ^ key;
  bits = (bits ^ (bits >> 16)) * kNoiseFirstFactor;
  bits = (bits ^ (bits >> 15)) * kNoiseSecondFactor;
  bits ^= bits >> 16;
  const float share = (static_cast<float>(bits >> 16) + 0.5F) / 65536;
  const float angle = (static_cast<float>(bits & 0xffff) - 32767.5F) * (3.14159265F / 65536);
  return std::sqrt(-2 * std::log(share)) * std::sin(angle);
}

template <class Input>
STOKER_PORTABLE void evaluate(const Paint& paint, const Input& input, int x, int y, float* result) {
  const Rect& area = paint.area;
  const bool inside = x >= area.x && x < area.right() && y >= area.y && y < area.bottom();
  const int channels = input.type.channels;
  const int64_t first = (int64_t{y - area.y} * area.width + x - area.x) * channels;
  for (int c = 0; c < channels; ++c) {
    result[c] = input.at(x, y, c);
    if (!inside) continue;
    result[c] = (paint.adds ? result[c] : 0) + paint.value[c];
    if (paint.sigma > 0) {
      result[c] += paint.sigma * noise_at(paint.key, static_cast<uint32_t>(first + c));
    }
    if (paint.clamps) result[c] = clamped(result[c], 0.0F, input.type.white);
  }
}

// Replaces a rectangle with given values.
struct Paste {
  Rect area;
  Attachment attachment;  // floats, a plane for each channel
};

inline ImageType result_type(const Paste& /*paste*/, ImageType type) { return type; }

template <class Input>
STOKER_PORTABLE void evaluate(const Paste& paste, const Input& input, int x, int y, float* result) {
  const Rect& area = paste.area;
  const bool inside = x >= area.x && x < area.right() && y >= area.y && y < area.bottom();
  const auto* values = input.template read<float>(paste.attachment);
  for (int c = 0; c < input.type.channels; ++c) {
    result[c] = inside ? values[(int64_t{c} * area.height + y - area.y) * area.width + x - area.x]
                       : input.at(x, y, c);
  }
}

}  // namespace stoker
