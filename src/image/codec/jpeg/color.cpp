#include "image/codec/jpeg/color.h"

#include <algorithm>

#include "image/codec/jpeg/color_math.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "image/codec/jpeg/color.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "image/codec/jpeg/vector_ops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace stoker::jpeg::HWY_NAMESPACE {
namespace {

#if STOKER_JPEG_VECTORS

STOKER_JPEG_INLINE V16 thrice(V16 value) { return hn::Add(hn::Add(value, value), value); }

STOKER_JPEG_INLINE V16 column_sums(const uint8_t* near, const uint8_t* far) {
  const hn::Half<D8> bytes;
  return hn::Add(thrice(hn::PromoteTo(D16(), hn::LoadU(bytes, near))),
                 hn::PromoteTo(D16(), hn::LoadU(bytes, far)));
}

void upsample_row(const Upsampling& up, int y, const uint8_t* near, const uint8_t* far,
                  size_t count, int16_t* sums, uint8_t* chroma) {
  const D16 d;
  const V16 even_bias = hn::Set(d, static_cast<int16_t>(upsampling_bias(up, 0, y)));
  const V16 odd_bias = hn::Set(d, static_cast<int16_t>(upsampling_bias(up, 1, y)));
  if (up.shift_x == 0) {
    const hn::Half<D8> bytes;
    for (size_t i = 0; i < count; i += kWords) {
      const V16 sum = hn::Add(hn::ShiftLeft<2>(column_sums(near + i, far + i)), even_bias);
      hn::StoreU(hn::DemoteTo(bytes, hn::ShiftRight<4>(sum)), bytes, chroma + i);
    }
    return;
  }
  ++sums;
  for (size_t i = 0; i < count; i += kWords)
    hn::StoreU(column_sums(near + i, far + i), d, sums + i);
  sums[-1] = sums[0];
  sums[count] = sums[count - 1];
  const size_t reach = up.smooth ? 1 : 0;
  for (size_t i = 0; i < count; i += kWords) {
    const V16 nearest = thrice(hn::LoadU(d, sums + i));
    const V16 even = hn::Add(hn::Add(nearest, even_bias), hn::LoadU(d, sums + i - reach));
    const V16 odd = hn::Add(hn::Add(nearest, odd_bias), hn::LoadU(d, sums + i + reach));
    const V16 pairs = hn::Or(hn::ShiftRight<4>(even), hn::ShiftLeft<8>(hn::ShiftRight<4>(odd)));
    hn::StoreU(hn::BitCast(D8(), pairs), D8(), chroma + 2 * i);
  }
}

// The coefficients exceed 16 bits. Those of red and blue are rounded to quarters, and those of
// green are split at bit 9. Neither changes the result for any input.
template <bool kUpper>
STOKER_JPEG_INLINE void convert_half(V8 y8, V8 cb8, V8 cr8, V16& red, V16& green, V16& blue) {
  const auto times = [](V16 value, int16_t factor)
                         HWY_ATTR { return hn::MulFixedPoint15(value, hn::Set(D16(), factor)); };
  const V16 y = interleave<uint8_t, kUpper>(y8, hn::Zero(D8()));
  const V16 chroma = interleave<uint8_t, kUpper>(cb8, cr8);
  red = hn::Add(y, times(weigh_bytes<0, 2>(chroma), (kRedFromCr + 2) / 4));
  blue = hn::Add(y, times(weigh_bytes<2, 0>(chroma), (kBlueFromCb + 2) / 4));
  const V16 high = weigh_bytes<-kGreenFromCb / 512, -kGreenFromCr / 512>(chroma);
  const V16 low = weigh_bytes<-kGreenFromCb % 512, -kGreenFromCr % 512>(chroma);
  green = hn::Sub(y, times(hn::Add(high, hn::ShiftRight<9>(low)), 256));
}

// Two short loops overlap better in the processor than one long one, and keep their constants in
// registers.
void ycbcr_to_rgb_row(const uint8_t* y, const uint8_t* cb, const uint8_t* cr, size_t count,
                      uint8_t* rgb) {
  constexpr size_t kPixelsAtOnce = 512;
  const D8 d;
  HWY_ALIGN uint8_t planes[3][kPixelsAtOnce];
  for (size_t first = 0; first < count; first += kPixelsAtOnce) {
    const size_t pixels = std::min(kPixelsAtOnce, count - first);
    for (size_t i = 0; i < pixels; i += 2 * kWords) {
      const V8 y8 = hn::LoadU(d, y + first + i);
      const V8 cb8 = hn::Xor(hn::LoadU(d, cb + first + i), hn::Set(d, 128));  // now signed
      const V8 cr8 = hn::Xor(hn::LoadU(d, cr + first + i), hn::Set(d, 128));
      V16 red, green, blue, upper_red, upper_green, upper_blue;
      convert_half<false>(y8, cb8, cr8, red, green, blue);
      convert_half<true>(y8, cb8, cr8, upper_red, upper_green, upper_blue);
      hn::Store(narrow_to_bytes(red, upper_red), d, planes[0] + i);
      hn::Store(narrow_to_bytes(green, upper_green), d, planes[1] + i);
      hn::Store(narrow_to_bytes(blue, upper_blue), d, planes[2] + i);
    }
    for (size_t i = 0; i < pixels; i += 2 * kWords) {
      hn::StoreInterleaved3(hn::Load(d, planes[0] + i), hn::Load(d, planes[1] + i),
                            hn::Load(d, planes[2] + i), d, rgb + 3 * (first + i));
    }
  }
}

void gray_to_rgb_row(const uint8_t* gray, size_t count, uint8_t* rgb) {
  for (size_t i = 0; i < count; i += 2 * kWords) {
    const V8 value = hn::LoadU(D8(), gray + i);
    hn::StoreInterleaved3(value, value, value, D8(), rgb + 3 * i);
  }
}

#else

void upsample_row(const Upsampling& up, int y, const uint8_t* near, const uint8_t* far,
                  size_t count, int16_t* /*sums*/, uint8_t* chroma) {
  Upsampling within = up;
  within.plane.width = static_cast<int>(count);
  const auto sample = [&](int column, int row) {
    return (row == y >> up.shift_y ? near : far)[column];
  };
  for (int x = 0; x < within.plane.width << up.shift_x; ++x) {
    chroma[x] = upsampled_chroma(within, x, y, sample);
  }
}

void ycbcr_to_rgb_row(const uint8_t* y, const uint8_t* cb, const uint8_t* cr, size_t count,
                      uint8_t* rgb) {
  for (size_t i = 0; i < count; ++i) ycbcr_to_rgb(y[i], cb[i], cr[i], rgb + 3 * i);
}

void gray_to_rgb_row(const uint8_t* gray, size_t count, uint8_t* rgb) {
  for (size_t i = 0; i < count; ++i) std::fill_n(rgb + 3 * i, 3, gray[i]);
}

#endif

}  // namespace
}  // namespace stoker::jpeg::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stoker::jpeg {

HWY_EXPORT(upsample_row);
HWY_EXPORT(ycbcr_to_rgb_row);
HWY_EXPORT(gray_to_rgb_row);

void upsample_row(const Upsampling& up, int y, const uint8_t* near, const uint8_t* far,
                  size_t count, int16_t* sums, uint8_t* chroma) {
  HWY_DYNAMIC_DISPATCH(upsample_row)(up, y, near, far, count, sums, chroma);
}

void ycbcr_to_rgb_row(const uint8_t* y, const uint8_t* cb, const uint8_t* cr, size_t count,
                      uint8_t* rgb) {
  HWY_DYNAMIC_DISPATCH(ycbcr_to_rgb_row)(y, cb, cr, count, rgb);
}

void gray_to_rgb_row(const uint8_t* gray, size_t count, uint8_t* rgb) {
  HWY_DYNAMIC_DISPATCH(gray_to_rgb_row)(gray, count, rgb);
}

}  // namespace stoker::jpeg
#endif
