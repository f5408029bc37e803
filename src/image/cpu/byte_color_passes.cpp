// The colour passes that copy other libraries' 8-bit arithmetic.
#include "image/cpu/passes.h"
#include "image/cpu/rows.h"
#include "image/kernel/exact.h"

namespace stoker {

bool run_pass(const GrayBlend& blend, const Pass& pass) {
  const ExactKernels* kernels = exact_kernels();
  if (kernels == nullptr) return false;
  const int channels = pass.in.channels;
  uint64_t sum = 0;
  for (int y = 0; blend.from_mean && y < pass.in.size.height; ++y) {
    sum += kernels->sum_gray(blend.library, channels, pass.in.row<uint8_t>(y), pass.in.size.width);
  }
  const auto mean =
      static_cast<float>(static_cast<double>(sum) / static_cast<double>(pass.in.size.area()));
  for_each_run(pass.in, pass.out, [&](const uint8_t* in, uint8_t* out, size_t pixels) {
    kernels->blend_with_gray(blend, mean, channels, in, out, pixels);
  });
  return true;
}

bool run_pass(const ChangeColorSpace& change, const Pass& pass) {
  const ExactKernels* kernels = exact_kernels();
  if (kernels == nullptr) return false;
  for (int y = 0; y < pass.in.size.height; ++y) {
    kernels->change_color_space(change, pass.in.row<uint8_t>(y), pass.out.row<uint8_t>(y),
                                pass.in.size.width);
  }
  return true;
}

bool run_pass(const TorchHue& hue, const Pass& pass) {
  const ExactKernels* kernels = exact_kernels();
  if (kernels == nullptr) return false;
  for_each_run(pass.in, pass.out, [&](const uint8_t* in, uint8_t* out, size_t pixels) {
    kernels->turn_hue(hue, in, out, pixels);
  });
  return true;
}

bool run_pass(const PermuteChannels& permute, const Pass& pass) {
  const ExactKernels* kernels = exact_kernels();
  if (kernels == nullptr) return false;
  for_each_run(pass.in, pass.out, [&](const uint8_t* in, uint8_t* out, size_t pixels) {
    kernels->permute_channels(permute, in, out, pixels);
  });
  return true;
}

bool run_pass(const Clahe& clahe, const Pass& pass) {
  if (pass.in.dtype != DType::uint8 || pass.type.white != 255) return false;
  const std::vector<uint8_t> tables =
      measure_tiles(clahe, {pass.type, pass.in.data, pass.in.stride});
  const Size size = pass.in.size;
  const Size tile = clahe.tile_size(size);
  std::vector<TilePair> columns(size.width);
  for (int x = 0; x < size.width; ++x)
    columns[x] = TilePair::around(x, tile.width, clahe.tiles.width);
  copy_image(pass.in, pass.out);
  for (int y = 0; y < size.height; ++y) {
    const TilePair down = TilePair::around(y, tile.height, clahe.tiles.height);
    auto* value = pass.out.row<uint8_t>(y);
    for (const TilePair across : columns) {
      *value = static_cast<uint8_t>(
          whole_level(equalized_level(tables.data(), clahe.tiles.width, across, down, *value)));
      value += pass.in.channels;
    }
  }
  return true;
}

}  // namespace stoker
