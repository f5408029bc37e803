// What the primitives' definitions share. Each primitive has
//
//   ImageType result_type(const Primitive&, ImageType input)
//   void evaluate(const Primitive&, const Input& input, int x, int y, float* result)
//
// where `evaluate` gives the channels of one pixel of the result, before rounding, and Input is
// anything shaped like Pixels.
#pragma once

#include <cmath>

#include "base/half.h"
#include "base/image.h"

namespace stoker {

struct ImageType {
  Size size;
  int channels = 3;
  DType dtype = DType::uint8;
  float white = 255;  // the value of full brightness; 0 once values no longer run from 0 up to it

  // White is 65535 for uint16, 1 for floats and otherwise 255.
  static ImageType of(Size size, int channels, DType dtype);

  constexpr size_t bytes() const {
    return static_cast<size_t>(size.area() * channels) * size_of(dtype);
  }
  constexpr ImageView view(std::byte* data) const {
    return ImageView::dense(data, size, channels, dtype);
  }
  bool operator==(const ImageType&) const = default;
};

struct PerChannel {
  float values[kMaxChannels] = {};
  int table = 0;  // for more channels, the number of the Program's table that holds them all

  STOKER_PORTABLE static constexpr PerChannel all(float value) {
    PerChannel result;
    for (float& each : result.values) each = value;
    return result;
  }
  STOKER_PORTABLE constexpr float operator[](int channel) const { return values[channel]; }
  STOKER_PORTABLE constexpr float& operator[](int channel) { return values[channel]; }
};

// NaN gives `low`.
template <class T>
STOKER_PORTABLE constexpr T clamped(T value, T low, T high) {
  if (value > high) return high;
  return value > low ? value : low;
}

// Rounds half up, and saturates.
STOKER_PORTABLE inline int rounded(float value, float low, float high) {
  return static_cast<int>(std::floor(clamped(value, low, high) + 0.5F));
}

// The types that primitives read and write. Other images can only pass through unchanged.
constexpr bool is_pixel_type(DType dtype) {
  return dtype == DType::uint8 || dtype == DType::uint16 || dtype == DType::int32 ||
         dtype == DType::int64 || dtype == DType::boolean || is_floating(dtype);
}

STOKER_PORTABLE inline float load_element(const std::byte* data, DType dtype, int64_t index) {
  switch (dtype) {
    case DType::uint16:
      return reinterpret_cast<const uint16_t*>(data)[index];
    case DType::int32:
      return static_cast<float>(reinterpret_cast<const int32_t*>(data)[index]);
    case DType::int64:
      return static_cast<float>(reinterpret_cast<const int64_t*>(data)[index]);
    case DType::float16:
      return static_cast<float>(reinterpret_cast<const Float16*>(data)[index]);
    case DType::bfloat16:
      return static_cast<float>(reinterpret_cast<const BFloat16*>(data)[index]);
    case DType::float32:
      return reinterpret_cast<const float*>(data)[index];
    case DType::float64:
      return static_cast<float>(reinterpret_cast<const double*>(data)[index]);
    default:
      return reinterpret_cast<const uint8_t*>(data)[index];
  }
}

STOKER_PORTABLE inline void store_element(std::byte* data, DType dtype, int64_t index,
                                          float value) {
  switch (dtype) {
    case DType::uint16:
      reinterpret_cast<uint16_t*>(data)[index] = static_cast<uint16_t>(rounded(value, 0, 65535));
      return;
    case DType::int32:
      reinterpret_cast<int32_t*>(data)[index] = rounded(value, -0x1p30F, 0x1p30F);
      return;
    case DType::int64:
      reinterpret_cast<int64_t*>(data)[index] = rounded(value, -0x1p30F, 0x1p30F);
      return;
    case DType::float16:
      reinterpret_cast<Float16*>(data)[index] = Float16(value);
      return;
    case DType::bfloat16:
      reinterpret_cast<BFloat16*>(data)[index] = BFloat16(value);
      return;
    case DType::float32:
      reinterpret_cast<float*>(data)[index] = value;
      return;
    case DType::float64:
      reinterpret_cast<double*>(data)[index] = value;
      return;
    default:
      reinterpret_cast<uint8_t*>(data)[index] =
          static_cast<uint8_t>(rounded(value, 0, dtype == DType::boolean ? 1 : 255));
  }
}

// A primitive's data of any size, such as a table. Program::attach() keeps it alive.
struct Attachment {
  const std::byte* data = nullptr;
  size_t bytes = 0;
  size_t staged_at = 0;  // where its copy lies among a GPU frame's uploaded bytes

  template <class T>
  const T* as() const {
    return reinterpret_cast<const T*>(data);
  }
};

struct Statistics;

// A primitive's input.
struct Pixels {
  ImageType type;
  const std::byte* data = nullptr;
  ptrdiff_t stride = 0;
  const Statistics* statistics = nullptr;  // of this image, for the primitives that need them
  const std::byte* uploaded = nullptr;     // on a GPU, the frame's uploaded bytes

  template <class T>
  STOKER_PORTABLE const T* read(const Attachment& attachment) const {
    return reinterpret_cast<const T*>(uploaded != nullptr ? uploaded + attachment.staged_at
                                                          : attachment.data);
  }

  STOKER_PORTABLE float at(int x, int y, int channel) const {
    return load_element(data + y * stride, type.dtype, int64_t{x} * type.channels + channel);
  }
};

}  // namespace stoker
