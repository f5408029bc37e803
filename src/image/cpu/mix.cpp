#include "image/cpu/passes.h"

#include <array>

#include "image/cpu/rows.h"
#include "image/kernel/filter.h"

namespace stoker {

namespace {

void swap_area(const ImageView& first, const ImageView& second, Rect area) {
  const auto pixel_bytes = static_cast<size_t>(first.pixel_bytes());
  for_each_run(first.crop(area), second.crop(area), [=](uint8_t* a, uint8_t* b, size_t pixels) {
    std::array<uint8_t, 1024> held;
    for (size_t done = 0; done < pixels * pixel_bytes; done += held.size()) {
      const size_t bytes = std::min(held.size(), pixels * pixel_bytes - done);
      std::memcpy(held.data(), a + done, bytes);
      std::memcpy(a + done, b + done, bytes);
      std::memcpy(b + done, held.data(), bytes);
    }
  });
}

}  // namespace

void run_compose(const Compose& compose, std::byte* first, std::byte* second) {
  const ImageType& plane = compose.plane;
  if (compose.kept == 0) {
    for (size_t at = 0; at < compose.planes * plane.bytes(); at += plane.bytes()) {
      swap_area(plane.view(first + at), plane.view(second + at), compose.area);
    }
    return;
  }
  const FilterKernels* kernels =
      compose.area == Rect::whole(plane.size) ? filter_kernels() : nullptr;
  const auto count = static_cast<size_t>(compose.values());
  if (kernels != nullptr && plane.dtype == DType::uint8) {
    kernels->mix_bytes(compose.kept, reinterpret_cast<uint8_t*>(first),
                       reinterpret_cast<uint8_t*>(second), count);
  } else if (kernels != nullptr && plane.dtype == DType::float32) {
    kernels->mix_floats(compose.kept, reinterpret_cast<float*>(first),
                        reinterpret_cast<float*>(second), count);
  } else {
    for (int64_t i = 0; i < compose.values(); ++i) evaluate(compose, i, first, second);
  }
}

}  // namespace stoker
