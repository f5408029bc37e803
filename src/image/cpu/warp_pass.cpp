#include <limits>

#include "image/cpu/passes.h"
#include "image/cpu/rows.h"
#include "image/kernel/exact.h"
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

// The input with its border around it, and rows of the fill colour below that.
ImageType canvas_type(const Warp& warp, const ImageType& input) {
  const int margin = warp_margin(warp.interpolation);
  return {{input.size.width + 2 * margin, input.size.height + 4 * margin},
          input.channels,
          source_type(warp, input)};
}

ImageView canvas_in(Scratch& memory, const ImageType& type) {
  return type.view(memory.reserve(type.bytes() + kWarpSlack));
}

WarpSource draw_source(const Warp& warp, const ImageView& in, const ImageView& canvas) {
  const int margin = warp_margin(warp.interpolation);
  const Rect inside{margin, margin, in.size.width, in.size.height};
  const ImageView image = canvas.crop(inside);
  copy_converted(in, image);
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

// `locate(kernels, source, y, row)` says where the pixels of a row come from.
template <class Locate>
bool run_warp(const Warp& warp, const Pass& pass, const Locate& locate) {
  const WarpKernels* kernels = warp_kernels();
  const ImageType padded = canvas_type(warp, pass.type);
  const bool copies = warp.interpolation == Interpolation::nearest;
  if (kernels == nullptr || !is_moderate(warp.to_source) ||
      padded.bytes() > std::numeric_limits<int32_t>::max() ||
      (!converts_quickly(pass.in.dtype) && (!copies || warp.to_float))) {
    return false;
  }
  const WarpSource source = draw_source(warp, pass.in, canvas_in(pass.image_memory, padded));

  const auto width = static_cast<size_t>(warp.size.width);
  const size_t count = width * static_cast<size_t>(source.channels);
  const size_t length = round_up(width + kWarpSlack, kWarpSlack);
  auto* memory = pass.row_memory.reserve<float>(3 * length + count + kWarpSlack);
  const WarpRow row{reinterpret_cast<int32_t*>(memory), memory + length, memory + 2 * length,
                    warp.size.width};
  float* values = memory + 3 * length;
  const bool stays_rgb8 = padded.dtype == DType::uint8 && is_rgb8(pass.out);
  const auto sample_rgb = warp.interpolation == Interpolation::bicubic ? kernels->sample_rgb_cubic
                                                                       : kernels->sample_rgb;
  const int strip_rows = pass.writer != nullptr && pass.writer->joins_rows() ? 1 : kWarpStripRows;

  for (int y = 0; y < warp.size.height; ++y) {
    locate(*kernels, source, y, row);
    const int place = pass.writer != nullptr ? y % strip_rows : y;
    const ImageView out = pass.out.crop({0, place, warp.size.width, 1});
    // The samplers write past a row's end, which does no harm while more rows follow.
    const size_t bytes_after = static_cast<size_t>(warp.size.height - 1 - place) * out.row_bytes();
    const bool has_room = bytes_after >= kWarpSlack * sizeof(float);
    if (copies) {
      gather_pixels(source.origin, row.offsets, static_cast<size_t>(source.pixel_bytes), true,
                    out.data, width);
    } else if (stays_rgb8) {
      sample_rgb(source, row, has_room ? out.row<uint8_t>(0) : reinterpret_cast<uint8_t*>(values));
      if (!has_room) std::memcpy(out.data, values, count);
    } else if (has_room && out.dtype == DType::float32) {
      kernels->sample(warp.interpolation, padded.dtype, source, row, out.row<float>(0));
    } else {
      kernels->sample(warp.interpolation, padded.dtype, source, row, values);
      store_floats(values, out.data, out.dtype, count);
    }
    if (pass.writer != nullptr && (place + 1 == strip_rows || y + 1 == warp.size.height)) {
      pass.stream(pass.out.crop({0, 0, warp.size.width, place + 1}), y - place);
    }
  }
  return true;
}

}  // namespace

std::optional<ImageView> place_for_input(const Warp& warp, const ImageType& input,
                                         Scratch& image_memory) {
  const ImageType canvas = canvas_type(warp, input);
  if (canvas.dtype != input.dtype) return std::nullopt;
  const int margin = warp_margin(warp.interpolation);
  return canvas_in(image_memory, canvas)
      .crop({margin, margin, input.size.width, input.size.height});
}

bool run_pass(const Warp& warp, const Pass& pass) {
  return run_warp(warp, pass,
                  [&](const WarpKernels& kernels, const WarpSource& source, int y,
                      const WarpRow& row) { kernels.locate(warp, source, y, row); });
}

bool run_pass(const Displace& displace, const Pass& pass) {
  const Size size = pass.in.size;
  const Size grid = displace.grid;
  std::vector<NodePair> columns(size.width);
  for (int x = 0; x < size.width; ++x) columns[x] = NodePair::around(x, grid.width, size.width);
  std::vector<float> nodes(size_t{2} * grid.width);
  const size_t length = round_up(size.width, kWarpSlack);
  std::vector<float> offsets(2 * length);
  const Warp in_place{{}, size, displace.interpolation, displace.border};
  return run_warp(
      in_place, pass,
      [&](const WarpKernels& kernels, const WarpSource& source, int y, const WarpRow& row) {
        const NodePair down = NodePair::around(y, grid.height, size.height);
        const float* upper = displace.attachment.as<float>() + down.before * nodes.size();
        const float* lower = displace.attachment.as<float>() + down.after * nodes.size();
        for (size_t i = 0; i < nodes.size(); ++i) nodes[i] = down.between(upper[i], lower[i]);
        for (size_t x = 0; x < columns.size(); ++x) {
          const NodePair across = columns[x];
          for (size_t axis = 0; axis < 2; ++axis) {
            offsets[axis * length + x] = across.between(nodes[size_t{2} * across.before + axis],
                                                        nodes[size_t{2} * across.after + axis]);
          }
        }
        WarpRow displaced = row;
        displaced.added_x = offsets.data();
        displaced.added_y = offsets.data() + length;
        kernels.locate(in_place, source, y, displaced);
      });
}

bool run_pass(const PillowWarp& warp, const Pass& pass) {
  const ExactKernels* kernels = exact_kernels();
  if (kernels == nullptr || pass.type.bytes() > (1 << 28)) return false;
  constexpr int kReach = 2;  // of a cubic
  const ImageView image = with_border(pass, {kReach, kReach}, {BorderMode::nearest}, DType::uint8);
  const WarpSource source{image.data, image.size, image.channels, image.channels,
                          static_cast<int>(image.stride)};
  auto* line = pass.row_memory.reserve<uint8_t>(pass.out.row_bytes() + kWarpSlack);
  for (int y = 0; y < warp.size.height; ++y) {
    kernels->warp_row(warp, source, y, line);
    std::memcpy(pass.out.row(y), line, pass.out.row_bytes());
  }
  return true;
}

bool run_pass(const TorchWarp& warp, const Pass& pass) {
  const ExactKernels* kernels = exact_kernels();
  if (kernels == nullptr || pass.type.bytes() > (1 << 26) || !converts_quickly(pass.in.dtype)) {
    return false;
  }
  const ImageView image = with_border(pass, {1, 1}, {}, DType::float32);
  const WarpSource source{image.data, image.size, image.channels,
                          static_cast<int>(image.pixel_bytes()), static_cast<int>(image.stride)};
  const size_t count = static_cast<size_t>(warp.size.width) * image.channels;
  auto* line = pass.row_memory.reserve<float>(count + kWarpSlack);
  for (int y = 0; y < warp.size.height; ++y) {
    kernels->torch_warp_row(warp, source, y, pass.in.dtype == DType::uint8, line);
    store_floats(line, pass.out.row(y), pass.out.dtype, count);
  }
  return true;
}

}  // namespace stoker
