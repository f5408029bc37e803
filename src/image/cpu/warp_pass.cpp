#include <limits>

#include "image/cpu/passes.h"
#include "image/cpu/rows.h"
#include "image/kernel/warp.h"

namespace stoker {
namespace {

constexpr size_t kWarpSlack = 64;

// The writer's streaming stores are slow on the part of a cache line at each end of a strip.
constexpr int kWarpStripRows = 32;

// Larger entries could overflow to NaN, which only the reference back end handles.
bool is_moderate(const Matrix& matrix) {
  for (const auto& row : matrix.m) {
    for (const double entry : row) {
      if (!(std::fabs(entry) < 1e9)) return false;
    }
  }
  return true;
}

bool fill_fits_bytes(const Border& border, int channels) {
  for (int c = 0; c < channels; ++c) {
    if (border.fill[c] != static_cast<float>(rounded(border.fill[c], 0, 255))) return false;
  }
  return true;
}

// The type in which the input is sampled.
DType source_type(const Warp& warp, const ImageType& input) {
  const bool copies = warp.interpolation == Interpolation::nearest;
  if (copies && !warp.to_float) return input.dtype;
  const bool bytes = input.dtype == DType::uint8 && fill_fits_bytes(warp.border, input.channels);
  return bytes && !copies ? DType::uint8 : DType::float32;
}

WarpSource draw_source(const Warp& warp, const ImageView& in, const ImageView& canvas) {
  const int margin = warp_margin(warp.interpolation);
  const Rect inside{margin, margin, in.size.width, in.size.height};
  const ImageView image = canvas.crop(inside);
  if (image.dtype == in.dtype) {
    copy_image(in, image);
  } else {
    for (int y = 0; y < in.size.height; ++y) {
      load_floats(in.row(y), in.dtype, image.row<float>(y), in.row_bytes() / size_of(in.dtype));
    }
  }
  const int bordered_height = inside.bottom() + margin;
  draw_border(canvas.crop({0, 0, canvas.size.width, bordered_height}), inside, warp.border);
  fill_image(canvas.crop({0, bordered_height, canvas.size.width, 2 * margin}), warp.border.fill);
  return {image.data,
          in.size,
          in.channels,
          static_cast<int>(image.pixel_bytes()),
          static_cast<int>(image.stride),
          bordered_height};
}

}  // namespace

bool run_pass(const Warp& warp, const Pass& pass) {
  const WarpKernels* kernels = warp_kernels();
  const int margin = warp_margin(warp.interpolation);
  const ImageType padded{{pass.in.size.width + 2 * margin, pass.in.size.height + 4 * margin},
                         pass.in.channels,
                         source_type(warp, pass.type)};
  const bool copies = warp.interpolation == Interpolation::nearest;
  if (kernels == nullptr || !is_moderate(warp.to_source) ||
      padded.bytes() > std::numeric_limits<int32_t>::max() ||
      (!converts_quickly(pass.in.dtype) && (!copies || warp.to_float))) {
    return false;
  }
  const WarpSource source = draw_source(
      warp, pass.in, padded.view(pass.image_memory.reserve(padded.bytes() + kWarpSlack)));

  const auto width = static_cast<size_t>(warp.size.width);
  const size_t count = width * static_cast<size_t>(source.channels);
  const size_t length = round_up(width + kWarpSlack, kWarpSlack);
  auto* memory = pass.row_memory.reserve<float>(3 * length + count + kWarpSlack);
  const WarpRow row{reinterpret_cast<int32_t*>(memory), memory + length, memory + 2 * length,
                    warp.size.width};
  float* values = memory + 3 * length;
  const bool stays_rgb8 = padded.dtype == DType::uint8 && is_rgb8(pass.out) &&
                          warp.interpolation == Interpolation::bilinear;

  for (int y = 0; y < warp.size.height; ++y) {
    kernels->locate(warp, source, y, row);
    const int place = pass.writer != nullptr ? y % kWarpStripRows : y;
    const ImageView out = pass.out.crop({0, place, warp.size.width, 1});
    // The samplers write past a row's end, which does no harm while more rows follow.
    const size_t bytes_after = static_cast<size_t>(warp.size.height - 1 - place) * out.row_bytes();
    const bool has_room = bytes_after >= kWarpSlack * sizeof(float);
    if (copies) {
      gather_pixels(source.origin, row.offsets, static_cast<size_t>(source.pixel_bytes), true,
                    out.data, width);
    } else if (stays_rgb8) {
      kernels->sample_rgb(source, row,
                          has_room ? out.row<uint8_t>(0) : reinterpret_cast<uint8_t*>(values));
      if (!has_room) std::memcpy(out.data, values, count);
    } else if (has_room && out.dtype == DType::float32) {
      kernels->sample(warp.interpolation, padded.dtype, source, row, out.row<float>(0));
    } else {
      kernels->sample(warp.interpolation, padded.dtype, source, row, values);
      store_floats(values, out.data, out.dtype, count);
    }
    if (pass.writer != nullptr && (place + 1 == kWarpStripRows || y + 1 == warp.size.height)) {
      pass.stream(pass.out.crop({0, 0, warp.size.width, place + 1}), y - place);
    }
  }
  return true;
}

}  // namespace stoker
