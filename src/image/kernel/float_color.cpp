#include "image/kernel/float_color.h"

#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "image/kernel/float_color.cpp"
#include <hwy/foreach_target.h>

#include "image/kernel/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace stoker::HWY_NAMESPACE {
namespace {

#if STOKER_HAS_VECTORS

HWY_INLINE Floats all(float value) { return hn::Set(kF32, value); }

// NaN gives `low`, as in the definitions.
HWY_INLINE Floats within(Floats values, float low, float high) {
  return hn::Min(hn::IfThenElse(hn::Gt(values, all(low)), values, all(low)), all(high));
}

void clamp(float low, float high, float* values, size_t count) {
  for (size_t i = 0; i < count; i += kFloats) {
    hn::StoreU(within(hn::LoadU(kF32, values + i), low, high), kF32, values + i);
  }
}

void accumulate(const float* values, float* lows, float* highs, float* sums, size_t count) {
  for (size_t i = 0; i < count; i += kFloats) {
    const Floats value = hn::LoadU(kF32, values + i);
    hn::StoreU(hn::Min(value, hn::LoadU(kF32, lows + i)), kF32, lows + i);
    hn::StoreU(hn::Max(value, hn::LoadU(kF32, highs + i)), kF32, highs + i);
    hn::StoreU(hn::Add(value, hn::LoadU(kF32, sums + i)), kF32, sums + i);
  }
}

template <class Change>
HWY_INLINE void change_rgb(float* values, size_t pixels, Change change) {
  for (size_t i = 0; i < pixels; i += kFloats, values += 3 * kFloats) {
    Floats red, green, blue;
    hn::LoadInterleaved3(kF32, values, red, green, blue);
    change(red, green, blue);
    hn::StoreInterleaved3(red, green, blue, kF32, values);
  }
}

void saturate(float factor, float low, float high, float* values, size_t pixels) {
  change_rgb(values, pixels, [=](Floats& red, Floats& green, Floats& blue) HWY_ATTR {
    Floats gray = hn::Mul(red, all(kGrayRed / 65536.0F));
    gray = hn::MulAdd(green, all(kGrayGreen / 65536.0F), gray);
    gray = hn::MulAdd(blue, all(kGrayBlue / 65536.0F), gray);
    const auto moved = [&](Floats value) HWY_ATTR {
      return within(hn::MulAdd(hn::Sub(value, gray), all(factor), gray), low, high);
    };
    red = moved(red);
    green = moved(green);
    blue = moved(blue);
  });
}

void change_hsv(const Hsv& hsv, float white, float* values, size_t pixels) {
  const Floats turn = all(1 + 6 * (hsv.turns - std::floor(hsv.turns)));
  const Floats saturation = all(hsv.saturation);
  change_rgb(values, pixels, [=](Floats& red, Floats& green, Floats& blue) HWY_ATTR {
    const Floats high = hn::Max(red, hn::Max(green, blue));
    const Floats spread = hn::Sub(high, hn::Min(red, hn::Min(green, blue)));
    const auto has_hue = hn::Gt(spread, all(0));
    Floats hue = hn::MulAdd(all(4), spread, hn::Sub(red, green));
    hue = hn::IfThenElse(hn::Eq(high, green), hn::MulAdd(all(2), spread, hn::Sub(blue, red)), hue);
    hue = hn::IfThenElse(hn::Eq(high, red), hn::Sub(green, blue), hue);
    const auto wrapped = [](Floats phase) HWY_ATTR {
      return hn::Sub(phase, hn::IfThenElseZero(hn::Ge(phase, all(6)), all(6)));
    };
    const Floats phase = wrapped(hn::Add(hn::IfThenElseZero(has_hue, hn::Div(hue, spread)), turn));
    const Floats new_spread =
        hn::IfThenElseZero(has_hue, hn::Min(hn::Mul(spread, saturation), high));
    Floats gain = all(hsv.value);
    if (hsv.value > 1) {
      gain = hn::IfThenElse(hn::Gt(hn::Mul(high, gain), all(white)),
                            hn::Max(hn::Div(all(white), high), all(1)), gain);
    }
    const auto channel = [&](Floats at) HWY_ATTR {
      const Floats depth = hn::Clamp(hn::Min(at, hn::Sub(all(4), at)), all(0), all(1));
      return hn::Mul(gain, hn::NegMulAdd(new_spread, depth, high));
    };
    red = channel(wrapped(hn::Add(phase, all(4))));
    green = channel(wrapped(hn::Add(phase, all(2))));
    blue = channel(phase);
  });
}

#endif

}  // namespace
}  // namespace stoker::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

STOKER_EXPORT_KERNELS(FloatColorKernels, float_color_kernels, clamp, accumulate, saturate,
                      change_hsv)
