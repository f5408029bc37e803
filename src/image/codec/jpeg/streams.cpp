#include "image/codec/jpeg/streams.h"

#include <algorithm>
#include <cstddef>

// The streams use hardly any vectors, but gain from the shifts and bit counts that come with AVX2.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "image/codec/jpeg/streams.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace stoker::jpeg::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// The part of a stream that stays in registers. A marker bit is set below the data, so the trailing
// zeros count the bits consumed since Stream::position was last updated.
struct Cursor {
  uint64_t bits = 1;
  size_t last = 0;  // one before the place, which keeps an addition out of the chain of look-ups

  HWY_INLINE size_t place() const { return last + 1; }
};

HWY_INLINE uint32_t position_of(const Stream& stream, const Cursor& cursor) {
  return stream.position + static_cast<uint32_t>(__builtin_ctzll(cursor.bits));
}

HWY_INLINE void refill(const uint8_t* data, Stream& stream, Cursor& cursor, uint32_t position) {
  stream.position = position;
  cursor.bits = bits_at(data, position) | 1;
}

// Like libjpeg, this cuts an overlong run off at the block's end. The end of a block is such a run,
// with a value of zero.
HWY_INLINE void write(int16_t* window, Cursor& cursor, size_t run, int16_t value) {
  cursor.last = std::min(cursor.place() + run, cursor.place() | (kBlockSize - 1));
  window[cursor.last] = value;
}

// Decodes one look-up into the window that lies `kOffset` bytes after `base`. Returns false, and
// changes nothing, if the entry covers no symbol.
template <size_t kOffset>
HWY_INLINE bool look_up(const DecodeMap& map, std::byte* base, Cursor& cursor) {
#if HWY_ARCH_X86_64 && HWY_TARGET <= HWY_AVX2
  // The same as below. Compilers need half as many instructions again, and run out of registers.
  static_assert(offsetof(DecodeMap, entries) == 0 && offsetof(DecodeEntry, length) == 4 &&
                offsetof(DecodeEntry, run) == 5 && offsetof(DecodeEntry, bias) == 6);
  uint64_t entry = 0, number = 0, rest = 0;
  bool is_empty = false;
  asm volatile(
      "movzwl %c[tables]+2(%[map],%[last],2), %k[number]\n"
      "shrx %[number], %[bits], %[entry]\n"
      "add %[number], %[entry]\n"
      "movzbl %c[first]+4(%[map],%[entry],8), %k[number]\n"
      "shlx %[number], %[bits], %[rest]\n"
      "neg %k[number]"
      : [entry] "=&r"(entry), [number] "=&r"(number), [rest] "=r"(rest), "=@ccz"(is_empty)
      : [map] "r"(&map), [last] "r"(cursor.last), [bits] "r"(cursor.bits),
        [tables] "i"(offsetof(DecodeMap, tables)), [first] "i"(-8 * DecodeMap::kShift)
      : "memory");
  if (HWY_UNLIKELY(is_empty)) return false;
  asm volatile(
      "vpmovsxbw %c[first](%[map],%[entry],8), %%xmm0\n"
      "vmovq %%xmm0, %c[window]+2(%[base],%[last],2)\n"
      "shrx %[number], %[bits], %[number]\n"
      "addw %c[first]+6(%[map],%[entry],8), %w[number]\n"
      "movzbl %c[first]+5(%[map],%[entry],8), %k[entry]\n"
      "inc %[last]\n"
      "add %[last], %[entry]\n"
      "or $63, %[last]\n"
      "cmp %[entry], %[last]\n"
      "cmovae %[entry], %[last]\n"
      "movw %w[number], %c[window](%[base],%[last],2)"
      : [entry] "+&r"(entry), [number] "+&r"(number), [last] "+&r"(cursor.last)
      : [map] "r"(&map), [base] "r"(base), [bits] "r"(cursor.bits), [window] "i"(kOffset),
        [first] "i"(-8 * DecodeMap::kShift)
      : "xmm0", "cc", "memory");
  cursor.bits = rest;
#else
  const DecodeEntry& entry = map.entry(cursor.place(), cursor.bits);
  if (HWY_UNLIKELY(entry.length == 0)) return false;
  auto* const window = reinterpret_cast<int16_t*>(base + kOffset);
  const auto value = static_cast<int16_t>((cursor.bits >> (64 - entry.length)) + entry.bias);
  cursor.bits <<= entry.length;
#if HWY_TARGET == HWY_SCALAR
  std::copy_n(entry.lead, DecodeEntry::kLeadPlaces, window + cursor.place());
#else
  const hn::FixedTag<int16_t, DecodeEntry::kLeadPlaces> d;
  const auto lead = hn::Load(hn::Rebind<int8_t, decltype(d)>(), entry.lead);
  hn::StoreU(hn::PromoteTo(d, lead), d, window + cursor.place());
#endif
  write(window, cursor, entry.run, value);
#endif
  return true;
}

// The one branch catches everything rare: a long code, a bad one and the end of the window.
template <size_t kStream, bool kAllBusy>
HWY_INLINE bool decode_next(const HuffmanTables& tables, Streams& all, Cursor& cursor) {
  Stream& stream = all.streams[kStream];
  // While all are busy each has its own window, whose address then takes no register.
  constexpr size_t kOffset =
      kAllBusy ? offsetof(Streams, windows) + kStream * sizeof *all.windows : 0;
  void* const base = kAllBusy ? static_cast<void*>(&all) : all.windows[stream.window];
  if (HWY_LIKELY(look_up<kOffset>(tables.decode_map(), static_cast<std::byte*>(base), cursor)))
    return true;
  if (cursor.place() == kWindowEnd) return false;
  const uint32_t position = position_of(stream, cursor);
  const auto symbol = tables.code(cursor.place()).decode(bits_at(all.data, position));
  if (symbol.length == 0) return false;
  refill(all.data, stream, cursor, position + symbol.length);
  write(all.windows[stream.window], cursor, symbol.run, static_cast<int16_t>(symbol.value));
  return true;
}

template <size_t... kStream>
HWY_NOINLINE size_t run_streams(const HuffmanTables& tables, Streams& all,
                                std::index_sequence<kStream...>) {
  Stream* const streams = all.streams;
  constexpr bool kAllBusy = sizeof...(kStream) == kDecodingStreams;
  Cursor cursors[] = {{1, size_t{streams[kStream].place} - 1}...};
  size_t stopped = 0;
  const auto decode_each = [&]() HWY_ATTR __attribute__((always_inline)) {
    return ((decode_next<kStream, kAllBusy>(tables, all, cursors[kStream]) ||
             (stopped = kStream, false)) &&
            ...);
  };
  static_assert(kLookupsPerRefill == 3);
  do {
    (refill(all.data, streams[kStream], cursors[kStream],
            position_of(streams[kStream], cursors[kStream])),
     ...);
  } while (decode_each() && decode_each() && decode_each());  // NOLINT(misc-redundant-expression)
  ((streams[kStream].position = position_of(streams[kStream], cursors[kStream])), ...);
  ((streams[kStream].place = static_cast<uint32_t>(cursors[kStream].place())), ...);
  return stopped;
}

size_t decode_streams(const HuffmanTables& tables, Streams& all, size_t busy) {
  return with_stream_count<kDecodingStreams>(
      busy, [&](auto numbers) { return run_streams(tables, all, numbers); });
}

// `block` may be null, and then `decoded` is only cleared.
HWY_INLINE void move_block(int16_t* decoded, int16_t& predictor, int16_t* block) {
  const hn::CappedTag<int16_t, 32> d;
  predictor = static_cast<int16_t>(predictor + *decoded);
#pragma GCC unroll 8
  for (size_t i = 0; i < kBlockSize; i += hn::Lanes(d)) {
    if (block != nullptr) hn::Store(hn::Load(d, decoded + i), d, block + i);
    hn::Store(hn::Zero(d), d, decoded + i);
  }
  if (block != nullptr) *block = predictor;
}

void move_mcus(const Header& header, int16_t* decoded, Rect mcus, SeekPoint& state,
               const Band& band) {
  const int unwanted = std::clamp(band.mcus().x - mcus.x, 0, mcus.width);
  const size_t mcu_stride = size_t{kBlockSize} * header.mcu_blocks();
  for (int component = 0; component < header.component_count; ++component) {
    const auto [across, down] = header.blocks_in_mcu(component);
    const size_t row_stride = size_t{kBlockSize} * band.blocks(component).width;
    int16_t predictor = state.dc[component];
    int16_t* mcu = decoded;
    for (int i = 0; i < unwanted; ++i, mcu += mcu_stride) {
      for (int j = 0; j < across * down; ++j) move_block(mcu + j * kBlockSize, predictor, nullptr);
    }
    int16_t* block = band.row(component, mcus.y * down) +
                     std::max(mcus.x - band.mcus().x, 0) * across * kBlockSize;
    if (block == nullptr) __builtin_unreachable();
    if (across * down == 1) {
      for (int i = unwanted; i < mcus.width; ++i, mcu += mcu_stride, block += kBlockSize) {
        move_block(mcu, predictor, block);
      }
    } else {
      for (int i = unwanted; i < mcus.width; ++i, mcu += mcu_stride, block += across * kBlockSize) {
        for (int j = 0; j < across * down; ++j) {
          move_block(mcu + j * kBlockSize, predictor,
                     block + (j >> (across - 1)) * row_stride + (j & (across - 1)) * kBlockSize);
        }
      }
    }
    state.dc[component] = predictor;
    decoded += across * down * kBlockSize;
  }
}

}  // namespace
}  // namespace stoker::jpeg::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stoker::jpeg {

HWY_EXPORT(decode_streams);
HWY_EXPORT(move_mcus);

size_t decode_streams(const HuffmanTables& tables, Streams& all, size_t busy) {
  return HWY_DYNAMIC_DISPATCH(decode_streams)(tables, all, busy);
}

void move_mcus(const Header& header, int16_t* decoded, Rect mcus, SeekPoint& state,
               const Band& band) {
  HWY_DYNAMIC_DISPATCH(move_mcus)(header, decoded, mcus, state, band);
}

}  // namespace stoker::jpeg
#endif
