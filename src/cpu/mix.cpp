#include "cpu/mix.h"

#include <array>

#include "cpu/rows.h"
#include "kernel/filter.h"

namespace stoker {

void blend_pair(std::byte* first, std::byte* second, DType dtype, int64_t count, float share) {
  const FilterKernels* kernels = filter_kernels();
  if (kernels != nullptr && dtype == DType::uint8) {
    kernels->mix_bytes(share, reinterpret_cast<uint8_t*>(first), reinterpret_cast<uint8_t*>(second),
                       static_cast<size_t>(count));
  } else if (kernels != nullptr && dtype == DType::float32) {
    kernels->mix_floats(share, reinterpret_cast<float*>(first), reinterpret_cast<float*>(second),
                        static_cast<size_t>(count));
  } else {
    for (int64_t i = 0; i < count; ++i) {
      const float a = load_element(first, dtype, i);
      const float b = load_element(second, dtype, i);
      const float moved = (b - a) * (1 - share);
      store_element(first, dtype, i, a + moved);
      store_element(second, dtype, i, b - moved);
    }
  }
}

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

}  // namespace stoker
