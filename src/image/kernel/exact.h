// Kernels for 8-bit images that give exactly what their primitives' definitions give.
#pragma once

#include "image/kernel/warp.h"
#include "image/program/byte_color.h"
#include "image/program/filters.h"
#include "image/program/pillow_warp.h"
#include "image/program/torch_color.h"
#include "image/program/torch_warp.h"

namespace stoker {

struct ExactKernels {
  // These count pixels, and the input has 1 or 3 `channels`.
  void (*blend_with_gray)(const GrayBlend& blend, float mean, int channels, const uint8_t* in,
                          uint8_t* out, size_t pixels);
  uint64_t (*sum_gray)(Library library, int channels, const uint8_t* in, size_t pixels);

  // Takes RGB. OpenCV's HSV goes back to RGB one row at a time.
  void (*change_color_space)(const ChangeColorSpace& change, const uint8_t* in, uint8_t* out,
                             size_t pixels);

  void (*turn_hue)(const TorchHue& hue, const uint8_t* in, uint8_t* out, size_t pixels);
  void (*permute_channels)(const PermuteChannels& permute, const uint8_t* in, uint8_t* out,
                           size_t pixels);

  // Sharpens `count` elements, whose neighbours are `channels` and `stride` away.
  void (*sharpen)(const Sharpen& sharpen, const uint8_t* in, ptrdiff_t channels, ptrdiff_t stride,
                  uint8_t* out, size_t count);

  // `lines` are the neighbours, from one before the radius to one after it.
  void (*box_blur)(const BoxBlur& blur, const uint8_t* const* lines, uint8_t* out, size_t count);

  // Every line has 32 bytes to spare.
  void (*median)(const uint8_t* const* lines, int line_count, uint8_t* out, size_t count);

  // The source's border repeats its edge. The result has 4 bytes to spare.
  void (*warp_row)(const PillowWarp& warp, const WarpSource& source, int y, uint8_t* out);

  // The source is floats, with a black border. The result has 4 elements to spare.
  void (*torch_warp_row)(const TorchWarp& warp, const WarpSource& source, int y, bool rounds,
                         float* out);
};

// Null on a CPU without vectors.
const ExactKernels* exact_kernels();

}  // namespace stoker
