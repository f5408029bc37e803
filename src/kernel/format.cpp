#include "kernel/format.h"

#include <hwy/cache_control.h>

#include <array>
#include <type_traits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernel/format.cpp"
#include <hwy/foreach_target.h>

#include "kernel/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace stoker::HWY_NAMESPACE {
namespace {

#if STOKER_HAS_VECTORS

template <class T>
using Narrow = hn::Rebind<T, Tag<float>>;

template <class T>
HWY_INLINE Floats load_floats(const T* in) {
  if constexpr (std::is_same_v<T, float>) {
    return hn::LoadU(kF32, in);
  } else {
    return hn::ConvertTo(kF32, hn::PromoteTo(kI32, hn::LoadU(Narrow<T>(), in)));
  }
}

HWY_INLINE void store_floats(Floats values, float* out) { hn::StoreU(values, kF32, out); }

template <class Integer>
HWY_INLINE void store_floats(Floats values, Integer* out) {
  const Floats positive = hn::IfThenElseZero(hn::Gt(values, hn::Zero(kF32)), values);
  const Floats within = hn::Min(positive, hn::Set(kF32, hwy::LimitsMax<Integer>()));
  const Ints whole = hn::ConvertTo(kI32, hn::Add(within, hn::Set(kF32, 0.5F)));
  hn::StoreU(hn::DemoteTo(Narrow<Integer>(), whole), Narrow<Integer>(), out);
}

HWY_INLINE void store_floats(Floats values, Float16* out) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2 && !defined(HWY_DISABLE_F16C)
  const auto halves = hn::DemoteTo(Narrow<hwy::float16_t>(), values);
  hn::StoreU(hn::BitCast(Narrow<uint16_t>(), halves), Narrow<uint16_t>(), &out->bits);
#else  // where Highway emulates the conversion, it rounds towards zero
  float lanes[kFloats];
  hn::StoreU(values, kF32, lanes);
  for (size_t i = 0; i < kFloats; ++i) out[i] = Float16(lanes[i]);
#endif
}

HWY_INLINE void store_floats(Floats values, BFloat16* out) {
  const auto bits = hn::BitCast(kU32, values);
  const auto odd = hn::And(hn::ShiftRight<16>(bits), hn::Set(kU32, 1));
  const auto nearest = hn::ShiftRight<16>(hn::Add(bits, hn::Add(odd, hn::Set(kU32, 0x7fff))));
  const Ints upper = hn::IfThenElse(hn::RebindMask(kI32, hn::IsNaN(values)), hn::Set(kI32, 0x7fc0),
                                    hn::BitCast(kI32, nearest));
  hn::StoreU(hn::DemoteTo(Narrow<uint16_t>(), upper), Narrow<uint16_t>(), &out->bits);
}

// Converts whole vectors, and returns how many elements that was. kChannels is 0 for any number.
template <size_t kChannels, class From, class Store>
HWY_INLINE size_t convert_vectors(const Scaling& scaling, const From* in, size_t count,
                                  Store store) {
  const size_t period =
      kFloats * (kChannels > 0 ? kChannels : static_cast<size_t>(scaling.channels));
  size_t done = 0;
  for (; done + period <= count; done += period) {
#pragma GCC unroll 3
    for (size_t i = 0; i < period; i += kFloats) {
      store(hn::MulAdd(load_floats(in + done + i), hn::Load(kF32, scaling.scale + i),
                       hn::Load(kF32, scaling.offset + i)),
            done + i);
    }
  }
  return done;
}

template <class From, class Store>
HWY_INLINE size_t convert_most(const Scaling& scaling, const From* in, size_t count, Store store) {
  if (scaling.channels == 1 || scaling.channels == 3) {
    return convert_vectors<3>(scaling, in, count, store);
  }
  return convert_vectors<0>(scaling, in, count, store);
}

template <class From, class To>
void convert(const Scaling& scaling, const std::byte* source, std::byte* destination, size_t count,
             [[maybe_unused]] bool bypass_cache) {
  const auto* in = reinterpret_cast<const From*>(source);
  auto* out = reinterpret_cast<To*>(destination);
  size_t done = 0;
  if constexpr (std::is_same_v<To, float>) {
    if (bypass_cache && reinterpret_cast<uintptr_t>(out) % kVectorBytes == 0) {
      done = convert_most(scaling, in, count, [out](Floats values, size_t i) HWY_ATTR {
        hn::Stream(values, kF32, out + i);
      });
    }
  }
  done += convert_most(scaling, in + done, count - done,
                       [to = out + done](Floats values, size_t i)
                           HWY_ATTR { store_floats(values, to + i); });
  size_t phase = 0;
  map_items<kFloats, sizeof(From), sizeof(To)>(
      reinterpret_cast<const uint8_t*>(in + done), reinterpret_cast<uint8_t*>(out + done),
      count - done, [&](const uint8_t* from, uint8_t* to) HWY_ATTR {
        store_floats(hn::MulAdd(load_floats(reinterpret_cast<const From*>(from)),
                                hn::Load(kF32, scaling.scale + phase),
                                hn::Load(kF32, scaling.offset + phase)),
                     reinterpret_cast<To*>(to));
        phase += kFloats;
      });
}

template <class From>
ConvertKernel converter_from(DType to) {
  switch (to) {
    case DType::uint8:
      return convert<From, uint8_t>;
    case DType::uint16:
      return convert<From, uint16_t>;
    case DType::float32:
      return convert<From, float>;
    case DType::float16:
      return convert<From, Float16>;
    case DType::bfloat16:
      return convert<From, BFloat16>;
    default:
      return nullptr;
  }
}

ConvertKernel converter(DType from, DType to) {
  if (from == DType::uint8) return converter_from<uint8_t>(to);
  if (from == DType::uint16) return converter_from<uint16_t>(to);
  return from == DType::float32 ? converter_from<float>(to) : nullptr;
}

void finish_writing() { hwy::FlushStream(); }

template <class T>
void split_elements(const std::byte* source, std::byte* destination, size_t plane_bytes,
                    size_t pixels) {
  const Tag<T> tag;
  const auto* in = reinterpret_cast<const T*>(source);
  auto* red = reinterpret_cast<T*>(destination);
  auto* green = reinterpret_cast<T*>(destination + plane_bytes);
  auto* blue = reinterpret_cast<T*>(destination + 2 * plane_bytes);
  size_t i = 0;
  for (; i + hn::Lanes(tag) <= pixels; i += hn::Lanes(tag)) {
    hn::Vec<Tag<T>> reds, greens, blues;
    hn::LoadInterleaved3(tag, in + 3 * i, reds, greens, blues);
    hn::StoreU(reds, tag, red + i);
    hn::StoreU(greens, tag, green + i);
    hn::StoreU(blues, tag, blue + i);
  }
  for (; i < pixels; ++i) {
    red[i] = in[3 * i];
    green[i] = in[3 * i + 1];
    blue[i] = in[3 * i + 2];
  }
}

void split_rgb(const std::byte* in, size_t element_bytes, std::byte* out, size_t plane_bytes,
               size_t pixels) {
  if (element_bytes == 1) split_elements<uint8_t>(in, out, plane_bytes, pixels);
  if (element_bytes == 2) split_elements<uint16_t>(in, out, plane_bytes, pixels);
  if (element_bytes == 4) split_elements<uint32_t>(in, out, plane_bytes, pixels);
}

// By pixel size: the shuffle that takes the last whole pixels of a block to its front, reversed.
constexpr auto kReversals = [] {
  std::array<std::array<uint8_t, kBlockBytes>, kBlockBytes + 1> shuffles{};
  for (size_t size = 1; size <= kBlockBytes; ++size) {
    for (size_t i = 0; i < kBlockBytes / size * size; ++i) {
      shuffles[size][i] = static_cast<uint8_t>(kBlockBytes - (i / size + 1) * size + i % size);
    }
  }
  return shuffles;
}();

void reverse(const std::byte* source, std::byte* destination, size_t pixel_bytes, size_t pixels) {
  const size_t bytes = pixel_bytes * pixels;
  const auto* end = reinterpret_cast<const uint8_t*>(source) + bytes;
  auto* out = reinterpret_cast<uint8_t*>(destination);
  size_t done = 0;
  if (pixel_bytes <= kBlockBytes) {
    const BlockTag<uint8_t> block;
    const auto shuffle = hn::LoadU(block, kReversals[pixel_bytes].data());
    const size_t step = kBlockBytes / pixel_bytes * pixel_bytes;
#pragma GCC unroll 4
    for (; done + kBlockBytes <= bytes; done += step) {
      const auto last = hn::LoadU(block, end - done - kBlockBytes);
      hn::StoreU(hn::TableLookupBytes(last, shuffle), block, out + done);
    }
  }
  for (; done < bytes; done += pixel_bytes) {
    for (size_t i = 0; i < pixel_bytes; ++i) out[done + i] = (end - done - pixel_bytes)[i];
  }
}

// Works in squares of four pixels, whose rows are loaded and stored as 16 bytes and not 12.
Size transpose_rgb(const ImageView& in, const ImageView& out) {
  constexpr int kSpare = 2;
  constexpr int kRows = 4 * kBlocks;
  const Size done{HWY_MAX(out.size.width - kSpare, 0) / 4 * 4,
                  HWY_MAX(out.size.height - kSpare, 0) / kRows * kRows};
  const Bytes spread = shuffle_from([](int i) { return i / 4 * 3 + i % 4; });
  const Bytes close_up = shuffle_from([](int i) { return (i / 3 * 4 + i % 3) & 15; });
  const Tag<uint64_t> pairs;
  const ptrdiff_t in_stride = in.stride;
  const ptrdiff_t out_stride = out.stride;
  for (int y = 0; y < done.height; y += kRows) {
    const uint8_t* source = in.row<uint8_t>(0) + 3 * y;
    uint8_t* target = out.row<uint8_t>(y);
    const auto load = [&](int row) HWY_ATTR {
      const uint8_t* from = source + row * in_stride;
      return hn::BitCast(kU32, hn::TableLookupBytes(load_blocks(from, from + 12), spread));
    };
    const auto store = [&](hn::Vec<Tag<uint64_t>> pixels, int row) HWY_ATTR {
      uint8_t* to = target + row * out_stride;
      store_blocks<uint8_t>(hn::TableLookupBytes(hn::BitCast(kU8, pixels), close_up), to,
                            to + (kRows - 4) * out_stride);
    };
    for (int x = 0; x < done.width; x += 4, source += 4 * in_stride, target += 12) {
      const auto a = load(0), b = load(1), c = load(2), d = load(3);
      const auto left_top = hn::BitCast(pairs, hn::InterleaveLower(kU32, a, b));
      const auto left_bottom = hn::BitCast(pairs, hn::InterleaveLower(kU32, c, d));
      const auto right_top = hn::BitCast(pairs, hn::InterleaveUpper(kU32, a, b));
      const auto right_bottom = hn::BitCast(pairs, hn::InterleaveUpper(kU32, c, d));
      store(hn::InterleaveLower(pairs, left_top, left_bottom), 0);
      store(hn::InterleaveUpper(pairs, left_top, left_bottom), 1);
      store(hn::InterleaveLower(pairs, right_top, right_bottom), 2);
      store(hn::InterleaveUpper(pairs, right_top, right_bottom), 3);
    }
  }
  return done;
}

const FormatKernels* format_table() {
  static constexpr FormatKernels kKernels = {converter, finish_writing, split_rgb, reverse,
                                             transpose_rgb};
  return &kKernels;
}

#else
const FormatKernels* format_table() { return nullptr; }
#endif

}  // namespace
}  // namespace stoker::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stoker {

Scaling::Scaling(int channel_count, const float* scales, const float* offsets)
    : channels(channel_count) {
  // One channel is laid out as three, which spares the kernels a case.
  for (int i = 0; i < (channels == 1 ? 3 : channels) * kRepeats; i += channels) {
    for (int c = 0; c < channels; ++c) {
      scale[i + c] = scales[c];
      offset[i + c] = offsets[c];
    }
  }
}

const Scaling& Scaling::identity() {
  static const Scaling kIdentity(1, PerChannel::all(1).values, PerChannel::all(0).values);
  return kIdentity;
}

HWY_EXPORT(format_table);
const FormatKernels* format_kernels() { return HWY_DYNAMIC_DISPATCH(format_table)(); }

}  // namespace stoker
#endif
