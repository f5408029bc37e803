#include "image/cpu/passes.h"
#include "image/cpu/rows.h"
#include "image/kernel/format.h"

namespace stoker {
namespace {

ImageView upside_down(ImageView image) {
  image.data = image.row(image.size.height - 1);
  image.stride = -image.stride;
  return image;
}

// In tiles, so that the rows that are read stay in cache.
void transpose_area(const ImageView& in, const ImageView& out, Rect area) {
  constexpr int kTile = 64;
  std::array<int32_t, kTile> offsets{};
  for (size_t i = 0; i < kTile; ++i) {
    offsets[i] = static_cast<int32_t>(static_cast<ptrdiff_t>(i) * in.stride);
  }
  const ptrdiff_t pixel = in.pixel_bytes();
  for (int x = area.x; x < area.right(); x += kTile) {
    for (int y = area.y; y < area.bottom(); ++y) {
      gather_pixels(in.row(x) + y * pixel, offsets.data(), static_cast<size_t>(pixel),
                    y + 1 < in.size.width, out.row(y) + x * pixel,
                    static_cast<size_t>(std::min(kTile, area.right() - x)));
    }
  }
}

constexpr ptrdiff_t kMaxTransposedStride = ptrdiff_t{1} << 24;

}  // namespace

void draw_border(const ImageView& canvas, Rect inside, const Border& border) {
  const Size size = canvas.size;
  if (border.mode == BorderMode::constant) {
    for (const Rect side :
         {Rect{0, 0, size.width, inside.y},
          Rect{0, inside.bottom(), size.width, size.height - inside.bottom()},
          Rect{0, inside.y, inside.x, inside.height},
          Rect{inside.right(), inside.y, size.width - inside.right(), inside.height}}) {
      fill_image(canvas.crop(side), border.fill);
    }
    return;
  }
  const ptrdiff_t pixel = canvas.pixel_bytes();
  std::vector<int32_t> offsets;
  const auto draw_columns = [&](int begin, int end) {
    offsets.clear();
    for (int x = begin; x < end; ++x) {
      offsets.push_back(
          static_cast<int32_t>(index_within(x - inside.x, inside.width, border.mode) * pixel));
    }
    for (int y = inside.y; y < inside.bottom() && begin < end; ++y) {
      gather_pixels(canvas.row(y) + inside.x * pixel, offsets.data(), static_cast<size_t>(pixel),
                    false, canvas.row(y) + begin * pixel, offsets.size());
    }
  };
  draw_columns(0, inside.x);
  draw_columns(inside.right(), size.width);
  for (int y = 0; y < size.height; ++y) {
    const int source = inside.y + index_within(y - inside.y, inside.height, border.mode);
    if (source != y) std::memcpy(canvas.row(y), canvas.row(source), canvas.row_bytes());
  }
}

bool run_pass(const Extend& extend, const Pass& pass) {
  // A border that repeats the image may need parts of it that the result leaves out.
  const Rect area = extend.area;
  const int left = std::min(area.x, 0);
  const int top = std::min(area.y, 0);
  const Rect both{left, top, std::max(area.right(), pass.in.size.width) - left,
                  std::max(area.bottom(), pass.in.size.height) - top};
  if (both.size().area() > 4 * (area.size().area() + pass.in.size.area())) return false;
  ImageView canvas = pass.out;
  if (both != area) {
    const ImageType type = result_type(Crop{both}, pass.type);
    canvas = type.view(pass.image_memory.reserve(type.bytes()));
  }
  const Rect inside{-left, -top, pass.in.size.width, pass.in.size.height};
  copy_image(pass.in, canvas.crop(inside));
  draw_border(canvas, inside, extend.border);
  copy_image(canvas.crop({area.x - left, area.y - top, area.width, area.height}), pass.out);
  return true;
}

bool run_pass(const Orient& orient, const Pass& pass) {
  const FormatKernels* kernels = format_kernels();
  const ImageView in = orient.flip_y ? upside_down(pass.in) : pass.in;
  if (orient.transpose) {
    if (std::abs(in.stride) > kMaxTransposedStride) return false;
    const ImageView out = orient.flip_x ? upside_down(pass.out) : pass.out;
    const Size done = kernels != nullptr && is_rgb8(in) ? kernels->transpose_rgb(in, out) : Size{};
    transpose_area(in, out, {done.width, 0, out.size.width - done.width, done.height});
    transpose_area(in, out, {0, done.height, out.size.width, out.size.height - done.height});
  } else if (!orient.flip_x) {
    copy_image(in, pass.out);
  } else if (kernels != nullptr) {
    for (int y = 0; y < in.size.height; ++y) {
      kernels->reverse(in.row(y), pass.out.row(y), static_cast<size_t>(in.pixel_bytes()),
                       static_cast<size_t>(in.size.width));
    }
  } else {
    return false;
  }
  return true;
}

}  // namespace stoker
