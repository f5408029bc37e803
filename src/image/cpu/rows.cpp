#include "image/cpu/rows.h"

#include "image/kernel/format.h"

namespace stoker {
namespace {

template <size_t kBytes>
void gather_sized(const std::byte* origin, const int32_t* offsets, size_t stride, std::byte* out,
                  size_t pixels) {
#pragma GCC unroll 4
  for (size_t i = 0; i < pixels; ++i) std::memcpy(out + i * stride, origin + offsets[i], kBytes);
}

}  // namespace

void copy_image(const ImageView& in, const ImageView& out) {
  if (in.data == out.data || in.row_bytes() == 0) return;
  const auto pixel_bytes = static_cast<size_t>(in.pixel_bytes());
  for_each_run(in, out, [=](const uint8_t* from, uint8_t* to, size_t pixels) {
    std::memcpy(to, from, pixels * pixel_bytes);
  });
}

void fill_image(const ImageView& image, const PerChannel& color) {
  if (image.size.area() == 0) return;
  for (int c = 0; c < image.channels; ++c) store_element(image.data, image.dtype, c, color[c]);
  const size_t bytes = image.row_bytes();
  for (auto done = static_cast<size_t>(image.pixel_bytes()); done < bytes; done *= 2) {
    std::memcpy(image.data + done, image.data, std::min(done, bytes - done));
  }
  for (int y = 1; y < image.size.height; ++y) std::memcpy(image.row(y), image.data, bytes);
}

void gather_pixels(const std::byte* origin, const int32_t* offsets, size_t pixel_bytes,
                   bool may_overread, std::byte* out, size_t pixels) {
  if (pixel_bytes == 1) {
    gather_sized<1>(origin, offsets, 1, out, pixels);
  } else if (pixel_bytes == 3) {
    const size_t most = may_overread && pixels > 0 ? pixels - 1 : 0;
    gather_sized<4>(origin, offsets, 3, out, most);
    gather_sized<3>(origin, offsets + most, 3, out + 3 * most, pixels - most);
  } else if (pixel_bytes == 4) {
    gather_sized<4>(origin, offsets, 4, out, pixels);
  } else if (pixel_bytes == 12) {
    gather_sized<12>(origin, offsets, 12, out, pixels);
  } else {
    for (size_t i = 0; i < pixels; ++i) {
      std::memcpy(out + i * pixel_bytes, origin + offsets[i], pixel_bytes);
    }
  }
}

bool converts_quickly(DType dtype) {
  const FormatKernels* kernels = format_kernels();
  return kernels != nullptr && kernels->converter(dtype, DType::float32) != nullptr;
}

void load_floats(const std::byte* in, DType dtype, float* out, size_t count) {
  format_kernels()->converter(dtype, DType::float32)(
      Scaling::identity(), in, reinterpret_cast<std::byte*>(out), count, false);
}

void store_floats(const float* in, std::byte* out, DType dtype, size_t count) {
  format_kernels()->converter(DType::float32, dtype)(
      Scaling::identity(), reinterpret_cast<const std::byte*>(in), out, count, false);
}

void copy_converted(const ImageView& in, const ImageView& out) {
  if (in.dtype == out.dtype) return copy_image(in, out);
  for (int y = 0; y < in.size.height; ++y) {
    load_floats(in.row(y), in.dtype, out.row<float>(y), in.row_bytes() / size_of(in.dtype));
  }
}

}  // namespace stoker
