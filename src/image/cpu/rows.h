// Row operations that several passes share.
#pragma once

#include "image/program/pixel.h"

namespace stoker {

constexpr bool is_dense(const ImageView& image) {
  return image.stride == static_cast<ptrdiff_t>(image.row_bytes());
}

constexpr bool is_rgb8(const ImageView& image) {
  return image.dtype == DType::uint8 && image.channels == 3;
}

// Calls `visit(in, out, pixels)` on each row, or once where the rows follow each other directly.
template <class Visit>
void for_each_run(const ImageView& in, const ImageView& out, Visit visit) {
  if (is_dense(in) && is_dense(out)) {
    visit(in.row<uint8_t>(0), out.row<uint8_t>(0), static_cast<size_t>(in.size.area()));
    return;
  }
  for (int y = 0; y < in.size.height; ++y) {
    visit(in.row<uint8_t>(y), out.row<uint8_t>(y), static_cast<size_t>(in.size.width));
  }
}

void copy_image(const ImageView& in, const ImageView& out);

// Sets every pixel to a colour.
void fill_image(const ImageView& image, const PerChannel& color);

// Copies the pixel at each offset from `origin`. Reads, but never writes, one byte too many when
// `may_overread`.
void gather_pixels(const std::byte* origin, const int32_t* offsets, size_t pixel_bytes,
                   bool may_overread, std::byte* out, size_t pixels);

// Whether these values go to float32 and back on the vector kernels.
bool converts_quickly(DType dtype);
void load_floats(const std::byte* in, DType dtype, float* out, size_t count);
void store_floats(const float* in, std::byte* out, DType dtype, size_t count);

// Copies an image to one of its own type, or of float32.
void copy_converted(const ImageView& in, const ImageView& out);

}  // namespace stoker
