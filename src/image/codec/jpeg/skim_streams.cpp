#include "image/codec/jpeg/skim_streams.h"

#include <cstddef>

// The streams use no vectors, but gain from the shifts that come with AVX2.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "image/codec/jpeg/skim_streams.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace stoker::jpeg::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// The part of a stream that stays in registers.
struct SkimCursor {
  uint64_t bits;
  SkimState state;

  HWY_INLINE size_t place() const { return static_cast<uint32_t>(state) >> kSkimPlaceShift; }
};

HWY_INLINE uint64_t next_bits(const SkimStream& stream, const SkimCursor& cursor) {
  return bits_at(stream.start, cursor.state & kSkimPositionMask);
}

// To avoid a branch, every look-up writes the block's end. The block's last look-up gets it right.
HWY_INLINE void advance(SkimStream& stream, SkimCursor& cursor, SkimState step) {
  cursor.state += step;
  stream.states[cursor.state >> kSkimCountShift] = static_cast<uint32_t>(cursor.state);
}

// A look-up that covers no symbol leaves the stream where it is, and returns false.
template <size_t kStream>
HWY_INLINE bool skim_next(SkimStreams& all, SkimCursor& cursor) {
#if HWY_ARCH_X86_64 && HWY_TARGET <= HWY_AVX2
  // The same as below. Compilers need half as many instructions again, and run out of registers.
  // One count serves all three shifts.
  static_assert(64 - kSkimBits == kSkimCountShift && kSkimCountShift % 32 == kSkimPlaceShift);
  uint64_t entry = 0, number = 0;
  asm volatile(
      "shrx %k[shift], %k[state], %k[number]\n"
      "mov %c[entries](%[all],%[number],8), %[entry]\n"
      "add %c[jumps](%[all],%[number],8), %[state]\n"
      "shrx %[shift], %[bits], %[number]\n"
      "mov (%[entry],%[number],4), %k[entry]\n"
      "add %[entry], %[state]\n"
      "shrx %[shift], %[state], %[number]\n"
      "mov %k[state], %c[states](%[all],%[number],4)\n"
      "shlx %[entry], %[bits], %[bits]"
      : [entry] "=&r"(entry), [number] "=&r"(number), [state] "+&r"(cursor.state),
        [bits] "+&r"(cursor.bits)
      : [all] "r"(&all), [shift] "r"(uint64_t{kSkimCountShift}),
        [entries] "i"(offsetof(SkimStreams, map.entries)),
        [jumps] "i"(offsetof(SkimStreams, map.jumps)),
        [states] "i"(offsetof(SkimStreams, streams) + kStream * sizeof(SkimStream) +
                     offsetof(SkimStream, states))
      : "cc", "memory");
#else
  const size_t place = cursor.place();
  const SkimEntry entry = all.map.entries[place][cursor.bits >> (64 - kSkimBits)];
  advance(all.streams[kStream], cursor, all.map.jumps[place] + entry);
  cursor.bits <<= entry & 63;
#endif
  return entry != 0;
}

// The last look-up before a refill, which is the only one to branch.
template <size_t kStream>
HWY_INLINE bool skim_last(const HuffmanTables& tables, SkimStreams& all, SkimCursor& cursor) {
  SkimStream& stream = all.streams[kStream];
  if (HWY_UNLIKELY(!skim_next<kStream>(all, cursor))) {
    const CanonicalCode& code = tables.skim_code(all.map.entries[cursor.place()]);
    const CanonicalCode::Symbol symbol = code.decode(next_bits(stream, cursor));
    if (symbol.length == 0) return false;
    advance(stream, cursor, symbol.length + ((symbol.run + 1) << kSkimPlaceShift));
  }
  return HWY_LIKELY(cursor.state < stream.end_state);
}

template <size_t... kStream>
HWY_NOINLINE size_t run_skim_streams(const HuffmanTables& tables, SkimStreams& all,
                                     std::index_sequence<kStream...>) {
  SkimCursor cursors[] = {{0, all.streams[kStream].state}...};
  size_t stopped = 0;
  static_assert(kLookupsPerRefill == 3);
  do {
    ((cursors[kStream].bits = next_bits(all.streams[kStream], cursors[kStream]),
      skim_next<kStream>(all, cursors[kStream])),
     ...);
    (skim_next<kStream>(all, cursors[kStream]), ...);
  } while (
      ((skim_last<kStream>(tables, all, cursors[kStream]) || (stopped = kStream, false)) && ...));
  ((all.streams[kStream].state = cursors[kStream].state), ...);
  return stopped;
}

size_t skim_streams(const HuffmanTables& tables, SkimStreams& all, size_t busy) {
  for (size_t i = 0; i < busy; ++i) {
    if (all.streams[i].has_filled_window()) return i;
  }
  return with_stream_count<kSkimmingStreams>(
      busy, [&](auto numbers) { return run_skim_streams(tables, all, numbers); });
}

void write_block_ends(const SkimStream& stream, uint32_t* ends) {
  const hn::ScalableTag<uint32_t> d;
  const size_t count = stream.window_blocks();
  const auto start = hn::Set(d, stream.start_offset), mask = hn::Set(d, kSkimPositionMask);
  size_t i = 0;
  for (; i + hn::Lanes(d) <= count; i += hn::Lanes(d)) {
    hn::StoreU(hn::Add(start, hn::And(hn::LoadU(d, stream.states + i), mask)), d, ends + i);
  }
  for (; i < count; ++i) ends[i] = stream.block_end(i);
}

const uint32_t* add_dc_differences(const Header& header, const HuffmanTables& tables,
                                   const uint8_t* data, const uint32_t* starts, int mcus,
                                   SeekPoint& state) {
  const auto next = [&](int component) HWY_ATTR {
    return static_cast<uint32_t>(tables.dc_difference(component, bits_at(data, *starts++)));
  };
  const int luma_blocks = header.luma_blocks();
  const bool has_chroma = header.component_count > 1;
  uint32_t luma = state.dc[0], blue = state.dc[1], red = state.dc[2];
  for (int mcu = 0; mcu < mcus; ++mcu) {
    luma += next(0);
    for (int block = 1; block < luma_blocks; ++block) luma += next(0);
    if (has_chroma) {
      blue += next(1);
      red += next(2);
    }
  }
  state.dc[0] = static_cast<int16_t>(luma);
  state.dc[1] = static_cast<int16_t>(blue);
  state.dc[2] = static_cast<int16_t>(red);
  return starts;
}

}  // namespace
}  // namespace stoker::jpeg::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stoker::jpeg {

HWY_EXPORT(skim_streams);
HWY_EXPORT(write_block_ends);
HWY_EXPORT(add_dc_differences);

size_t skim_streams(const HuffmanTables& tables, SkimStreams& all, size_t busy) {
  return HWY_DYNAMIC_DISPATCH(skim_streams)(tables, all, busy);
}

void write_block_ends(const SkimStream& stream, uint32_t* ends) {
  HWY_DYNAMIC_DISPATCH(write_block_ends)(stream, ends);
}

const uint32_t* add_dc_differences(const Header& header, const HuffmanTables& tables,
                                   const uint8_t* data, const uint32_t* starts, int mcus,
                                   SeekPoint& state) {
  return HWY_DYNAMIC_DISPATCH(add_dc_differences)(header, tables, data, starts, mcus, state);
}

}  // namespace stoker::jpeg
#endif
