// What the kernels share. Highway includes this once for each target, so the guard toggles.
//
// Vectors are one or two blocks of 128 bits: the kernels are bound by shuffles within blocks and by
// memory, and gain little from more. Targets without such vectors have no kernels, and run the
// primitives' definitions.
#if defined(STOKER_KERNEL_VECTORS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef STOKER_KERNEL_VECTORS_INL_H
#undef STOKER_KERNEL_VECTORS_INL_H
#else
#define STOKER_KERNEL_VECTORS_INL_H
#endif

#include <hwy/highway.h>

#include <cmath>
#include <cstring>

#undef STOKER_DISPATCH_KERNELS
#if HWY_ONCE
#define STOKER_DISPATCH_KERNELS(Type, getter, table) \
  HWY_EXPORT(table);                                 \
  const Type* getter() { return HWY_DYNAMIC_DISPATCH(table)(); }
#else
#define STOKER_DISPATCH_KERNELS(Type, getter, table)
#endif

// Defines `const Type* getter()`, which returns the listed kernels for this CPU, or null.
#define STOKER_EXPORT_KERNELS(Type, getter, ...)                                        \
  namespace stoker {                                                                    \
  namespace HWY_NAMESPACE {                                                             \
  static const Type* getter##_of_target() { STOKER_RETURN_KERNELS(Type, __VA_ARGS__); } \
  }                                                                                     \
  STOKER_DISPATCH_KERNELS(Type, getter, getter##_of_target)                             \
  }

#undef STOKER_HAS_VECTORS
#undef STOKER_RETURN_KERNELS
#if HWY_TARGET == HWY_SCALAR || HWY_HAVE_SCALABLE || HWY_TARGET == HWY_SVE_256 || \
    HWY_TARGET == HWY_SVE2_128 || !HWY_HAVE_FLOAT64
#define STOKER_HAS_VECTORS 0
#define STOKER_RETURN_KERNELS(Type, ...) return nullptr
#else
#define STOKER_HAS_VECTORS 1
#define STOKER_RETURN_KERNELS(Type, ...)          \
  static constexpr Type kKernels = {__VA_ARGS__}; \
  return &kKernels

HWY_BEFORE_NAMESPACE();
namespace stoker::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

inline constexpr size_t kBlockBytes = 16;
inline constexpr size_t kVectorBytes = HWY_MIN(HWY_MAX_BYTES, 2 * kBlockBytes);
inline constexpr size_t kBlocks = kVectorBytes / kBlockBytes;
inline constexpr size_t kShorts = kVectorBytes / 2;
inline constexpr size_t kFloats = kVectorBytes / 4;

template <class T>
using Tag = hn::CappedTag<T, kVectorBytes / sizeof(T)>;
template <class T>
using BlockTag = hn::Full128<T>;

using Bytes = hn::Vec<Tag<uint8_t> >;
using Shorts = hn::Vec<Tag<int16_t> >;
using Ints = hn::Vec<Tag<int32_t> >;
using Floats = hn::Vec<Tag<float> >;

inline constexpr Tag<uint8_t> kU8;
inline constexpr Tag<uint16_t> kU16;
inline constexpr Tag<int16_t> kI16;
inline constexpr Tag<uint32_t> kU32;
inline constexpr Tag<int32_t> kI32;
inline constexpr Tag<float> kF32;

// As an index for TableLookupBytesOr0, it gives zero.
inline constexpr uint8_t kZeroByte = 0x80;

// A vector of one block takes the first alone.
template <class T>
HWY_INLINE hn::Vec<Tag<T> > load_blocks(const T* first, [[maybe_unused]] const T* second) {
  const BlockTag<T> block;
  if constexpr (hn::MaxLanes(Tag<T>()) == hn::MaxLanes(block)) {
    return hn::LoadU(block, first);
  } else {
    return hn::Combine(Tag<T>(), hn::LoadU(block, second), hn::LoadU(block, first));
  }
}

template <class T>
HWY_INLINE void store_blocks(hn::Vec<Tag<T> > vector, T* first, [[maybe_unused]] T* second) {
  const BlockTag<T> block;
  if constexpr (hn::MaxLanes(Tag<T>()) == hn::MaxLanes(block)) {
    hn::StoreU(vector, block, first);
  } else {
    hn::StoreU(hn::LowerHalf(block, vector), block, first);
    hn::StoreU(hn::UpperHalf(block, vector), block, second);
  }
}

// Indices for a shuffle within each block, from a function of the byte's place in it.
template <class Source>
HWY_INLINE Bytes shuffle_from(Source source) {
  HWY_ALIGN uint8_t indices[kBlockBytes];
  for (size_t i = 0; i < kBlockBytes; ++i) {
    indices[i] = static_cast<uint8_t>(source(static_cast<int>(i)));
  }
  return hn::LoadDup128(kU8, indices);
}

// a[2i] * b[2i] + a[2i + 1] * b[2i + 1]
HWY_INLINE Ints multiply_pairs(Shorts a, Shorts b) {
  Ints other = hn::Zero(kI32);
  const Ints sum = hn::ReorderWidenMulAccumulate(kI32, a, b, hn::Zero(kI32), other);
  return hn::RearrangeToOddPlusEven(sum, other);
}

// Two numbers, repeated.
HWY_INLINE Shorts repeat_pair(const int16_t* pair) {
  int32_t both = 0;
  std::memcpy(&both, pair, sizeof(both));
  return hn::BitCast(kI16, hn::Set(kI32, both));
}

HWY_INLINE Shorts load_widened(const uint8_t* bytes) {
  return hn::PromoteTo(kI16, hn::LoadU(hn::Rebind<uint8_t, Tag<int16_t> >(), bytes));
}

HWY_INLINE void store_saturated(Shorts values, uint8_t* bytes) {
  const hn::Rebind<uint8_t, Tag<int16_t> > narrow;
  hn::StoreU(hn::DemoteTo(narrow, values), narrow, bytes);
}

// The bytes at even and at odd places, which is the cheapest way to widen them all.
HWY_INLINE Shorts even_bytes(Bytes bytes) {
  return hn::And(hn::BitCast(kI16, bytes), hn::Set(kI16, 0xff));
}
HWY_INLINE Shorts odd_bytes(Bytes bytes) {
  return hn::BitCast(kI16, hn::ShiftRight<8>(hn::BitCast(kU16, bytes)));
}
HWY_INLINE Bytes join_bytes(Shorts even, Shorts odd) {
  return hn::BitCast(kU8, hn::Or(even, hn::ShiftLeft<8>(odd)));
}

// Calls `body(in, out)` on each kCount items, which take kIn bytes each of the input and kOut of
// the output. The last few go through copies, so that nothing beyond them is touched.
template <size_t kCount, size_t kIn, size_t kOut, class Body>
HWY_INLINE void map_items(const uint8_t* in, uint8_t* out, size_t items, Body body) {
  for (; items >= kCount; items -= kCount, in += kCount * kIn, out += kCount * kOut) body(in, out);
  if (items == 0) return;
  HWY_ALIGN uint8_t last_in[kCount * kIn] = {};
  HWY_ALIGN uint8_t last_out[kCount * kOut];
  std::memcpy(last_in, in, items * kIn);
  body(last_in, last_out);
  std::memcpy(out, last_out, items * kOut);
}

// Moves values away from a base by a factor from 0 to 100, rounding down, as `blend` does.
class Blender {
 public:
  explicit Blender(float factor) {
    const auto fixed = static_cast<int32_t>(std::lround(factor * 32768));
    whole_ = hn::Set(kI16, static_cast<int16_t>(fixed >> 15));
    fraction_ = hn::Set(kI16, static_cast<int16_t>(fixed & 0x7fff));
  }

  HWY_INLINE Shorts operator()(Shorts base, Shorts value) const {
    const Shorts change = hn::Sub(value, base);
    const Shorts moved =
        hn::Add(hn::Mul(change, whole_), hn::MulHigh(hn::Add(change, change), fraction_));
    return hn::Clamp(hn::Add(base, moved), hn::Zero(kI16), hn::Set(kI16, 255));
  }

 private:
  Shorts whole_;
  Shorts fraction_;
};

}  // namespace stoker::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
#endif
