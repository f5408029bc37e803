// Operations that Highway 1.0.3 lacks. They work within 128-bit blocks, as x86 does.
#if defined(STOKER_JPEG_VECTOR_OPS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef STOKER_JPEG_VECTOR_OPS_INL_H
#undef STOKER_JPEG_VECTOR_OPS_INL_H
#else
#define STOKER_JPEG_VECTOR_OPS_INL_H
#endif

#include <hwy/highway.h>

// The one-lane target runs the plain arithmetic instead.
#undef STOKER_JPEG_VECTORS
#define STOKER_JPEG_VECTORS (HWY_TARGET != HWY_SCALAR)

// With sanitizers, forcing all of a transform inline takes minutes to compile.
#undef STOKER_JPEG_INLINE
#if HWY_IS_DEBUG_BUILD
#define STOKER_JPEG_INLINE HWY_NOINLINE inline
#else
#define STOKER_JPEG_INLINE HWY_INLINE
#endif

#if STOKER_JPEG_VECTORS
HWY_BEFORE_NAMESPACE();
namespace stoker::jpeg::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
using D16 = hn::ScalableTag<int16_t>;
#else
using D16 = hn::FixedTag<int16_t, 8>;
#endif
using D8 = hn::Repartition<uint8_t, D16>;
using D32 = hn::Repartition<int32_t, D16>;
using V8 = hn::Vec<D8>;
using V16 = hn::Vec<D16>;
using V32 = hn::Vec<D32>;

inline constexpr size_t kWords = hn::MaxLanes(D16());

// In each block, the eight values of `a` and then those of `b`, clamped to bytes.
STOKER_JPEG_INLINE V8 narrow_to_bytes(V16 a, V16 b) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
  return V8{_mm512_packus_epi16(a.raw, b.raw)};
#elif HWY_ARCH_X86 && HWY_TARGET == HWY_AVX2
  return V8{_mm256_packus_epi16(a.raw, b.raw)};
#else
  const hn::Half<D8> half;
  return hn::Combine(D8(), hn::DemoteTo(half, b), hn::DemoteTo(half, a));
#endif
}

// Each 32-bit lane of `pairs` holds two 16-bit values. Returns their weighted sum.
STOKER_JPEG_INLINE V32 weigh_pairs(V16 pairs, int first_weight, int second_weight) {
  const uint32_t weights =
      static_cast<uint32_t>(second_weight) << 16 | static_cast<uint16_t>(first_weight);
  const V16 factors = hn::BitCast(D16(), hn::Set(D32(), static_cast<int32_t>(weights)));
  V32 second_sum = hn::Zero(D32());
  const V32 first_sum =
      hn::ReorderWidenMulAccumulate(D32(), pairs, factors, hn::Zero(D32()), second_sum);
  return hn::RearrangeToOddPlusEven(first_sum, second_sum);
}

// Each lane of `pairs` holds two signed bytes. Returns their weighted sum, which must fit.
template <uint8_t kFirstWeight, uint8_t kSecondWeight>
STOKER_JPEG_INLINE V16 weigh_bytes(V16 pairs) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
  const V16 weights = hn::Set(D16(), static_cast<int16_t>(kSecondWeight << 8 | kFirstWeight));
#if HWY_TARGET <= HWY_AVX3
  return V16{_mm512_maddubs_epi16(weights.raw, pairs.raw)};
#else
  return V16{_mm256_maddubs_epi16(weights.raw, pairs.raw)};
#endif
#else
  const V16 first = hn::ShiftRight<8>(hn::ShiftLeft<8>(pairs)), second = hn::ShiftRight<8>(pairs);
  if constexpr (kSecondWeight == 0) return hn::Mul(first, hn::Set(D16(), kFirstWeight));
  if constexpr (kFirstWeight == 0) return hn::Mul(second, hn::Set(D16(), kSecondWeight));
  return hn::Add(hn::Mul(first, hn::Set(D16(), kFirstWeight)),
                 hn::Mul(second, hn::Set(D16(), kSecondWeight)));
#endif
}

// Pairs `first` >> kShift with `second` >> kShift. Both results must fit in 16 bits.
template <int kShift>
STOKER_JPEG_INLINE V16 shift_into_pairs(V32 first, V32 second) {
  if constexpr (kShift < 16) {
    second = hn::ShiftLeft<16 - kShift>(second);
  } else if constexpr (kShift > 16) {
    second = hn::ShiftRight<kShift - 16>(second);
  }
  return hn::OddEven(hn::BitCast(D16(), second), hn::BitCast(D16(), hn::ShiftRight<kShift>(first)));
}

// Interleaves the lower or upper halves of each block, in units of `Unit`.
template <class Unit, bool kUpper, class V>
STOKER_JPEG_INLINE V16 interleave(V a, V b) {
  const hn::Repartition<Unit, D16> d;
  if constexpr (kUpper) {
    return hn::BitCast(D16(), hn::InterleaveUpper(d, hn::BitCast(d, a), hn::BitCast(d, b)));
  } else {
    return hn::BitCast(D16(), hn::InterleaveLower(d, hn::BitCast(d, a), hn::BitCast(d, b)));
  }
}

}  // namespace stoker::jpeg::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif

#endif
