#include "image/kernel/format.h"

#include <hwy/cache_control.h>

#include <array>
#include <type_traits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "image/kernel/format.cpp"
#include <hwy/foreach_target.h>

#include "image/kernel/vectors-inl.h"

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

// Calls `store(values, i)` for each whole vector from element `done` on, which is within the first
// vector, and returns how far that got.
template <class From, class Store>
HWY_INLINE size_t convert_vectors(const Scaling& scaling, const From* in, size_t done, size_t count,
                                  Store store) {
  const float* const scales = scaling.scale + done;
  const float* const offsets = scaling.offset + done;
  if (scaling.channels == 1 || scaling.channels == 3) {
    const auto three = [](const float* from) HWY_ATTR {
      return std::array{hn::LoadU(kF32, from), hn::LoadU(kF32, from + kFloats),
                        hn::LoadU(kF32, from + 2 * kFloats)};
    };
    const auto scale = three(scales);
    const auto offset = three(offsets);
    for (; done + 3 * kFloats <= count; done += 3 * kFloats) {
#pragma GCC unroll 3
      for (size_t i = 0; i < 3; ++i) {
        const size_t at = done + i * kFloats;
        store(hn::MulAdd(load_floats(in + at), scale[i], offset[i]), at);
      }
    }
  }
  const size_t period = kFloats * static_cast<size_t>(scaling.channels);
  for (size_t phase = 0; done + kFloats <= count; done += kFloats) {
    store(hn::MulAdd(load_floats(in + done), hn::LoadU(kF32, scales + phase),
                     hn::LoadU(kF32, offsets + phase)),
          done);
    phase = phase + kFloats == period ? 0 : phase + kFloats;
  }
  return done;
}

// Converts the last few elements. They still go through a vector, so that they round the same way.
template <class From, class To>
void convert_few(const Scaling& scaling, const From* in, To* out, size_t first, size_t end) {
  if (first == end) return;
  const size_t channel = first % static_cast<size_t>(scaling.channels);
  From values[kFloats] = {};
  To results[kFloats];
  std::memcpy(values, in + first, (end - first) * sizeof(From));
  store_floats(hn::MulAdd(load_floats(values), hn::LoadU(kF32, scaling.scale + channel),
                          hn::LoadU(kF32, scaling.offset + channel)),
               results);
  std::memcpy(out + first, results, (end - first) * sizeof(To));
}

template <class From, class To>
void convert(const Scaling& scaling, const std::byte* source, std::byte* destination, size_t count,
             [[maybe_unused]] bool bypass_cache) {
  const auto* in = reinterpret_cast<const From*>(source);
  auto* out = reinterpret_cast<To*>(destination);
  size_t done = 0;
  if constexpr (std::is_same_v<To, float>) {
    if (bypass_cache && count >= kFloats) {
      const size_t unaligned =
          (0 - reinterpret_cast<uintptr_t>(out)) % kVectorBytes / sizeof(float);
      convert_few(scaling, in, out, 0, unaligned);
      done = convert_vectors(scaling, in, unaligned, count,
                             [out](Floats values, size_t i)
                                 HWY_ATTR { hn::Stream(values, kF32, out + i); });
    }
  }
  if (done == 0) {
    done = convert_vectors(scaling, in, 0, count, [out](Floats values, size_t i) HWY_ATTR {
      store_floats(values, out + i);
    });
  }
  convert_few(scaling, in, out, done, count);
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

// Shuffles that reverse the whole pixels at one end of a block, and put them at the other.
struct Reversal {
  uint8_t to_front[kBlockBytes];
  uint8_t to_back[kBlockBytes];
  size_t whole_bytes;
};

constexpr auto kReversals = [] {
  std::array<Reversal, kBlockBytes + 1> by_pixel_size{};
  for (size_t size = 1; size <= kBlockBytes; ++size) {
    Reversal& reversal = by_pixel_size[size];
    reversal.whole_bytes = kBlockBytes / size * size;
    const size_t spare = kBlockBytes - reversal.whole_bytes;
    for (size_t i = 0; i < reversal.whole_bytes; ++i) {
      reversal.to_front[i] = static_cast<uint8_t>(kBlockBytes - (i / size + 1) * size + i % size);
      reversal.to_back[spare + i] = static_cast<uint8_t>(reversal.to_front[i] - spare);
    }
  }
  return by_pixel_size;
}();

void reverse(const std::byte* source, std::byte* destination, size_t pixel_bytes, size_t pixels) {
  const size_t bytes = pixel_bytes * pixels;
  const auto* end = reinterpret_cast<const uint8_t*>(source) + bytes;
  auto* out = reinterpret_cast<uint8_t*>(destination);
  const auto copy_pixel = [&](size_t at) {
    for (size_t i = 0; i < pixel_bytes; ++i) out[at + i] = (end - at - pixel_bytes)[i];
  };
  if (pixel_bytes > kBlockBytes || bytes < 2 * kBlockBytes) {
    for (size_t done = 0; done < bytes; done += pixel_bytes) copy_pixel(done);
    return;
  }
  const BlockTag<uint8_t> block;
  const Reversal& reversal = kReversals[pixel_bytes];
  const auto shuffle = hn::LoadU(block, reversal.to_front);
  const size_t advance = reversal.whole_bytes;
  const uint8_t* from = end - kBlockBytes;
  uint8_t* const last = out + bytes - kBlockBytes;
  ptrdiff_t back = 0;
#pragma GCC unroll 4
  for (uint8_t* to = out; to < last; to += advance, back -= static_cast<ptrdiff_t>(advance)) {
    hn::StoreU(hn::TableLookupBytes(hn::LoadU(block, from + back), shuffle), block, to);
  }
  const auto first = hn::LoadU(block, end - bytes);
  hn::StoreU(hn::TableLookupBytes(first, hn::LoadU(block, reversal.to_back)), block, last);
  if (advance < kBlockBytes)
    copy_pixel(bytes - advance - pixel_bytes);  // that block cut through it
}

// Works in squares of four pixels, whose rows are loaded and stored as 16 bytes and not 12.
Size transpose_rgb(const ImageView& in, const ImageView& out) {
  constexpr int kSpare = 2;
  constexpr int kRows = 4 * kBlocks;
  const Size done{HWY_MAX(out.size.width - kSpare, 0) / 4 * 4,
                  HWY_MAX(out.size.height - kSpare, 0) / kRows * kRows};
  const Bytes spread = shuffle_from([](int i) { return i / 4 * 3 + i % 4; });
  const Bytes compact = shuffle_from([](int i) { return (i / 3 * 4 + i % 3) & 15; });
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
      store_blocks<uint8_t>(hn::TableLookupBytes(hn::BitCast(kU8, pixels), compact), to,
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

#endif

}  // namespace
}  // namespace stoker::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

STOKER_EXPORT_KERNELS(FormatKernels, format_kernels, converter, finish_writing, split_rgb, reverse,
                      transpose_rgb)

#if HWY_ONCE
namespace stoker {

Scaling::Scaling(int channel_count, const float* scales, const float* offsets)
    : channels(channel_count) {
  // One channel is repeated as far as the kernels read for three.
  for (int i = 0; i < (channels == 1 ? 2 : channels) * kRepeats; i += channels) {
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

}  // namespace stoker
#endif
