#include "image/kernel/filter.h"

#include "image/program/paint.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "image/kernel/filter.cpp"
#include <hwy/foreach_target.h>

#include "image/kernel/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace stoker::HWY_NAMESPACE {
namespace {

#if STOKER_HAS_VECTORS

constexpr int kWidenedBits = 6;

void widen(const uint8_t* in, int16_t* out, size_t count) {
  map_items<kShorts, 1, 2>(in, reinterpret_cast<uint8_t*>(out), count,
                           [](const uint8_t* from, uint8_t* to) HWY_ATTR {
                             hn::StoreU(hn::ShiftLeft<kWidenedBits>(load_widened(from)), kI16,
                                        reinterpret_cast<int16_t*>(to));
                           });
}

// Calls `store(i, first, second)` with two vectors of sums from element i on.
template <class Store>
HWY_INLINE void symmetric_sums(const SymmetricTaps taps, size_t count, Store store) {
  for (size_t i = 0; i < count; i += 2 * kShorts) {
    Shorts first = hn::Zero(kI16);
    Shorts second = hn::Zero(kI16);
    for (int tap = 0; tap < taps.count; ++tap) {
      const Shorts weight = hn::Set(kI16, taps.weights[tap]);
      const auto term = [&](size_t at) HWY_ATTR {
        const Shorts both =
            hn::Add(hn::LoadU(kI16, taps.before[tap] + at), hn::LoadU(kI16, taps.after[tap] + at));
        return hn::MulFixedPoint15(both, weight);
      };
      first = hn::Add(first, term(i));
      second = hn::Add(second, term(i + kShorts));
    }
    store(i, first, second);
  }
}

void smooth(const SymmetricTaps& taps, int16_t* out, size_t count) {
  symmetric_sums(taps, count, [out](size_t i, Shorts first, Shorts second) HWY_ATTR {
    hn::StoreU(first, kI16, out + i);
    hn::StoreU(second, kI16, out + i + kShorts);
  });
}

void smooth_to_bytes(const SymmetricTaps& taps, uint8_t* out, size_t count) {
  const Shorts to_units = hn::Set(kI16, 1 << (15 - kWidenedBits));
  symmetric_sums(taps, count, [=](size_t i, Shorts first, Shorts second) HWY_ATTR {
    uint8_t last[2 * kShorts];
    const bool fits = i + sizeof(last) <= count;
    uint8_t* to = fits ? out + i : last;
    store_saturated(hn::MulFixedPoint15(first, to_units), to);
    store_saturated(hn::MulFixedPoint15(second, to_units), to + kShorts);
    if (!fits) std::memcpy(out + i, last, count - i);
  });
}

// Calls `body(i)` so that vectors of this length cover from `begin` to `end`; the last may overlap.
template <class Body>
HWY_INLINE void cover(size_t begin, size_t end, size_t length, Body body) {
  for (size_t i = begin; i + length < end; i += length) body(i);
  body(end - length);
}

void sharpen(float factor, const uint8_t* row, ptrdiff_t stride, size_t channels, int16_t* sums,
             uint8_t* out, size_t count) {
  cover(0, count, kShorts, [=](size_t i) HWY_ATTR {
    const Shorts around = hn::Add(load_widened(row + i - stride), load_widened(row + i + stride));
    hn::StoreU(hn::Add(around, load_widened(row + i)), kI16, sums + i);
  });
  const Blender blend(factor);
  const Shorts thirteenth = hn::Set(kI16, 65536 / 13 + 1);
  cover(channels, count - channels, kShorts, [&](size_t i) HWY_ATTR {
    const Shorts value = load_widened(row + i);
    const Shorts sides =
        hn::Add(hn::LoadU(kI16, sums + i - channels), hn::LoadU(kI16, sums + i + channels));
    const Shorts middle = hn::Add(hn::LoadU(kI16, sums + i), hn::ShiftLeft<2>(value));
    const Shorts smooth =
        hn::MulHigh(hn::Add(hn::Add(sides, middle), hn::Set(kI16, 6)), thirteenth);
    store_saturated(blend(smooth, value), out + i);
  });
}

// The highest power's coefficient comes first.
template <class... Lower>
HWY_INLINE Floats polynomial(Floats x, float highest, Lower... lower) {
  Floats sum = hn::Set(kF32, highest);
  ((sum = hn::MulAdd(sum, x, hn::Set(kF32, lower))), ...);
  return sum;
}

// Splits off a power of two, leaving m near 1, whose logarithm is 2 atanh((m - 1) / (m + 1)).
HWY_INLINE Floats logarithm(Floats x) {
  const Ints bits = hn::BitCast(kI32, x);
  const Ints root_half = hn::BitCast(kI32, hn::Set(kF32, 0.70710678F));
  const Ints exponent = hn::ShiftRight<23>(hn::Sub(bits, root_half));
  const Floats m = hn::BitCast(kF32, hn::Sub(bits, hn::ShiftLeft<23>(exponent)));
  const Floats one = hn::Set(kF32, 1);
  const Floats t = hn::Div(hn::Sub(m, one), hn::Add(m, one));
  return hn::MulAdd(hn::ConvertTo(kF32, exponent), hn::Set(kF32, 0.69314718F),
                    hn::Mul(t, polynomial(hn::Mul(t, t), 2.0F / 5, 2.0F / 3, 2.0F)));
}

// For angles up to a quarter turn either way.
HWY_INLINE Floats sine(Floats x) {
  return hn::Mul(
      x, polynomial(hn::Mul(x, x), 1.0F / 362880, -1.0F / 5040, 1.0F / 120, -1.0F / 6, 1.0F));
}

// It uses two loops, since one long chain of dependent operations would stall the processor.
void add_noise(uint32_t key, uint32_t first, float sigma, float low, float high, float* values,
               size_t count) {
  constexpr size_t kChunk = 256;
  const auto all = [](float value) HWY_ATTR { return hn::Set(kF32, value); };
  auto strides =
      hn::Mul(hn::Add(hn::Iota(kU32, 0), hn::Set(kU32, first)), hn::Set(kU32, kNoiseStride));
  for (size_t done = 0; done < count; done += kChunk, values += kChunk) {
    const size_t length = HWY_MIN(kChunk, count - done);
    HWY_ALIGN float shares[kChunk];
    HWY_ALIGN float sines[kChunk];
    for (size_t i = 0; i < length; i += kFloats) {
      auto bits = hn::Xor(strides, hn::Set(kU32, key));
      bits = hn::Mul(hn::Xor(bits, hn::ShiftRight<16>(bits)), hn::Set(kU32, kNoiseFirstFactor));
      bits = hn::Mul(hn::Xor(bits, hn::ShiftRight<15>(bits)), hn::Set(kU32, kNoiseSecondFactor));
      bits = hn::Xor(bits, hn::ShiftRight<16>(bits));
      const Floats upper = hn::ConvertTo(kF32, hn::BitCast(kI32, hn::ShiftRight<16>(bits)));
      const Floats lower =
          hn::ConvertTo(kF32, hn::And(hn::BitCast(kI32, bits), hn::Set(kI32, 0xffff)));
      hn::Store(hn::MulAdd(upper, all(0x1p-16F), all(0x1p-17F)), kF32, shares + i);
      hn::Store(sine(hn::Mul(hn::Sub(lower, all(32767.5F)), all(3.14159265F / 65536))), kF32,
                sines + i);
      strides = hn::Add(strides, hn::Set(kU32, static_cast<uint32_t>(kFloats * kNoiseStride)));
    }
    for (size_t i = 0; i < length; i += kFloats) {
      const Floats radius = hn::Sqrt(hn::Mul(logarithm(hn::Load(kF32, shares + i)), all(-2)));
      const Floats noisy = hn::MulAdd(hn::Mul(hn::Load(kF32, sines + i), all(sigma)), radius,
                                      hn::LoadU(kF32, values + i));
      hn::StoreU(hn::Clamp(noisy, all(low), all(high)), kF32, values + i);
    }
  }
}

void mix_bytes(float share, uint8_t* first, uint8_t* second, size_t count) {
  const auto weight = static_cast<int16_t>(HWY_MIN(std::lround((1 - share) * 32768), 32767));
  size_t i = 0;
  for (; i + kShorts <= count; i += kShorts) {
    const Shorts a = load_widened(first + i);
    const Shorts b = load_widened(second + i);
    const Shorts moved = hn::MulFixedPoint15(hn::Sub(b, a), hn::Set(kI16, weight));
    store_saturated(hn::Add(a, moved), first + i);
    store_saturated(hn::Sub(b, moved), second + i);
  }
  for (; i < count; ++i) {
    const int moved = ((second[i] - first[i]) * weight + 16384) >> 15;
    first[i] = static_cast<uint8_t>(first[i] + moved);
    second[i] = static_cast<uint8_t>(second[i] - moved);
  }
}

void mix_floats(float share, float* first, float* second, size_t count) {
  const auto mix = [&](auto tag, size_t i) HWY_ATTR {
    const auto a = hn::LoadU(tag, first + i);
    const auto b = hn::LoadU(tag, second + i);
    const auto moved = hn::Mul(hn::Sub(b, a), hn::Set(tag, 1 - share));
    hn::StoreU(hn::Add(a, moved), tag, first + i);
    hn::StoreU(hn::Sub(b, moved), tag, second + i);
  };
  size_t i = 0;
  for (; i + kFloats <= count; i += kFloats) mix(kF32, i);
  for (; i < count; ++i) mix(hn::CappedTag<float, 1>(), i);
}

#endif

}  // namespace
}  // namespace stoker::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

STOKER_EXPORT_KERNELS(FilterKernels, filter_kernels, widen, smooth, smooth_to_bytes, sharpen,
                      add_noise, mix_bytes, mix_floats)
