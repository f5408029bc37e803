#pragma once

#include "image/program/pixel.h"

namespace stoker {

// value * scale + offset, for each channel of interleaved pixels.
struct Scaling {
  static constexpr int kRepeats = 16;  // two vectors of pixels, so that any lane may start a period

  Scaling(int channel_count, const float* scales, const float* offsets);
  static const Scaling& identity();

  int channels;
  alignas(32) float scale[kMaxChannels * kRepeats];
  alignas(32) float offset[kMaxChannels * kRepeats];
};

// Converts `count` elements. With `bypass_cache` they may be written straight to memory, and
// finish_writing must follow.
using ConvertKernel = void (*)(const Scaling& scaling, const std::byte* in, std::byte* out,
                               size_t count, bool bypass_cache);

struct FormatKernels {
  // Null for a pair of types that has no kernel. Sources are uint8, uint16 and float32.
  ConvertKernel (*converter)(DType from, DType to);
  void (*finish_writing)();

  // From interleaved RGB of 1, 2 or 4 bytes an element to three planes.
  void (*split_rgb)(const std::byte* in, size_t element_bytes, std::byte* out, size_t plane_bytes,
                    size_t pixels);

  // Writes a row backwards.
  void (*reverse)(const std::byte* in, std::byte* out, size_t pixel_bytes, size_t pixels);

  // Swaps rows for columns in 8-bit RGB, over the largest part that suits it, whose size in the
  // result it returns. Strides may be negative.
  Size (*transpose_rgb)(const ImageView& in, const ImageView& out);
};

// Null on a CPU without vectors.
const FormatKernels* format_kernels();

}  // namespace stoker
