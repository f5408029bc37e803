#include "image/kernel/yuv.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "image/kernel/yuv.cpp"
#include <hwy/foreach_target.h>

#include "image/kernel/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace stoker::HWY_NAMESPACE {
namespace {

#if STOKER_HAS_VECTORS

template <class T>
HWY_INLINE Shorts load_samples(const T* samples) {
  if constexpr (sizeof(T) == 1) {
    return load_widened(samples);
  } else {
    return hn::BitCast(kI16, hn::LoadU(kU16, samples));
  }
}

// Half as many samples, each twice.
template <class T>
HWY_INLINE Shorts load_doubled(const T* samples) {
  const auto wide = hn::PromoteTo(kU32, hn::LoadU(hn::Rebind<T, Tag<uint32_t> >(), samples));
  return hn::BitCast(kI16, hn::Or(wide, hn::ShiftLeft<16>(wide)));
}

// Samples are scaled to 15 bits, so that the upper halves of the products are in sixteenths.
template <class T, size_t kPixelsOfChroma>
void convert_row(const YuvFactors& factors, const YuvRow& row, uint8_t* rgb, size_t pixels) {
  const int shift = 15 - factors.depth;
  const Shorts black = hn::Set(kI16, static_cast<int16_t>(factors.black << 7));
  const Shorts middle = hn::Set(kI16, 128 << 7);
  const Shorts half = hn::Set(kI16, 9);  // with one more, since each product is rounded down
  const Shorts luma = hn::Set(kI16, factors.luma);
  const Shorts red_v = hn::Set(kI16, factors.red_v);
  const Shorts green_u = hn::Set(kI16, factors.green_u);
  const Shorts green_v = hn::Set(kI16, factors.green_v);
  const Shorts blue_u = hn::Set(kI16, factors.blue_u);
  const hn::Rebind<uint8_t, Tag<int16_t> > narrow;

  const auto chroma = [&](const T* samples) HWY_ATTR {
    const Shorts loaded = kPixelsOfChroma == 2 ? load_doubled(samples) : load_samples(samples);
    return hn::Sub(hn::ShiftLeftSame(loaded, shift), middle);
  };
  const auto convert = [&](const T* y, const T* u, const T* v, uint8_t* out) HWY_ATTR {
    const Shorts above_black = hn::Sub(hn::ShiftLeftSame(load_samples(y), shift), black);
    const Shorts grey = hn::Add(hn::MulHigh(above_black, luma), half);
    const Shorts blue = chroma(u);
    const Shorts red = chroma(v);
    const auto channel = [&](Shorts change) HWY_ATTR {
      return hn::DemoteTo(narrow, hn::ShiftRight<4>(hn::Add(grey, change)));
    };
    hn::StoreInterleaved3(channel(hn::MulHigh(red, red_v)),
                          channel(hn::Add(hn::MulHigh(blue, green_u), hn::MulHigh(red, green_v))),
                          channel(hn::MulHigh(blue, blue_u)), narrow, out);
  };

  const auto* y = reinterpret_cast<const T*>(row.y);
  const auto* u = reinterpret_cast<const T*>(row.u);
  const auto* v = reinterpret_cast<const T*>(row.v);
  size_t x = 0;
  for (; x + kShorts <= pixels; x += kShorts) {
    convert(y + x, u + x / kPixelsOfChroma, v + x / kPixelsOfChroma, rgb + 3 * x);
  }
  if (x == pixels) return;
  HWY_ALIGN T last[3][kShorts] = {};
  HWY_ALIGN uint8_t last_rgb[3 * kShorts];
  const size_t left = pixels - x;
  const size_t chroma_bytes = (left + kPixelsOfChroma - 1) / kPixelsOfChroma * sizeof(T);
  std::memcpy(last[0], y + x, left * sizeof(T));
  std::memcpy(last[1], u + x / kPixelsOfChroma, chroma_bytes);
  std::memcpy(last[2], v + x / kPixelsOfChroma, chroma_bytes);
  convert(last[0], last[1], last[2], last_rgb);
  std::memcpy(rgb + 3 * x, last_rgb, 3 * left);
}

void yuv_to_rgb(const YuvFactors& factors, const YuvRow& row, uint8_t* rgb, size_t pixels) {
  const auto convert =
      factors.depth > 8 ? (row.halves_chroma ? convert_row<uint16_t, 2> : convert_row<uint16_t, 1>)
                        : (row.halves_chroma ? convert_row<uint8_t, 2> : convert_row<uint8_t, 1>);
  convert(factors, row, rgb, pixels);
}

#endif

}  // namespace
}  // namespace stoker::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

STOKER_EXPORT_KERNELS(YuvKernels, yuv_kernels, yuv_to_rgb)
