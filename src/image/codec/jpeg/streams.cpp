#include "image/codec/jpeg/streams.h"

#include <algorithm>

#include "image/codec/jpeg/marker.h"

// The streams use no vectors, but gain from the shifts and bit counts that come with AVX2.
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
  size_t place = 0;
};

HWY_INLINE uint32_t position_of(const Stream& stream, const Cursor& cursor) {
  return stream.position + static_cast<uint32_t>(__builtin_ctzll(cursor.bits));
}

HWY_INLINE void refill(const uint8_t* data, Stream& stream, Cursor& cursor, uint32_t position) {
  stream.position = position;
  cursor.bits = bits_at(data, position) | 1;
}

// The slow path, for one symbol. Like libjpeg, it cuts an overlong run off at the block's end.
HWY_INLINE bool decode_slowly(const HuffmanTables& tables, const uint8_t* data, Stream& stream,
                              Cursor& cursor) {
  if (cursor.place == kWindowEnd) return false;
  const uint32_t position = position_of(stream, cursor);
  const CanonicalCode::Symbol symbol = tables.code(cursor.place).decode(bits_at(data, position));
  if (symbol.length == 0) return false;
  const size_t target = std::min(cursor.place + symbol.run, cursor.place | (kBlockSize - 1));
  refill(data, stream, cursor, position + symbol.length);
  stream.coefficients[target] = static_cast<int16_t>(symbol.value);
  cursor.place = target + 1;
  return true;
}

// The one branch catches everything rare: a long code, a bad one, the end of the window, and a
// leading symbol that fills its block. The end of a block is a zero written to its last place.
HWY_INLINE bool decode_next(const HuffmanTables& tables, const uint8_t* data, Stream& stream,
                            Cursor& cursor) {
  const DecodeEntry& entry = tables.entry(cursor.place, cursor.bits);
  size_t target = cursor.place + entry.run;
  if (HWY_UNLIKELY((target ^ cursor.place) >= kBlockSize)) {
    return decode_slowly(tables, data, stream, cursor);
  }
  const auto value = static_cast<int16_t>((cursor.bits >> entry.drop) + entry.bias);
  cursor.bits <<= entry.length;
  target |= entry.end_of_block;
  stream.coefficients[cursor.place + entry.lead_run] = entry.lead_value;
  stream.coefficients[target] = value;
  cursor.place = target + 1;
  return true;
}

template <size_t... kStream>
HWY_NOINLINE Stream& run_streams(const HuffmanTables& tables, const uint8_t* data, Stream* streams,
                                 std::index_sequence<kStream...>) {
  Cursor cursors[] = {{1, streams[kStream].place}...};
  size_t stopped = 0;
  for (;;) {
    (refill(data, streams[kStream], cursors[kStream],
            position_of(streams[kStream], cursors[kStream])),
     ...);
#pragma GCC unroll 4
    for (int i = 0; i < kLookupsPerRefill; ++i) {
      if (!((decode_next(tables, data, streams[kStream], cursors[kStream]) ||
             (stopped = kStream, false)) &&
            ...)) {
        ((streams[kStream].position = position_of(streams[kStream], cursors[kStream])), ...);
        ((streams[kStream].place = static_cast<uint32_t>(cursors[kStream].place)), ...);
        return streams[stopped];
      }
    }
  }
}

Stream& decode_streams(const HuffmanTables& tables, const uint8_t* data,
                       std::span<Stream> streams) {
  return with_stream_count<kDecodingStreams>(streams.size(), [&](auto numbers) -> Stream& {
    return run_streams(tables, data, streams.data(), numbers);
  });
}

Unstuffed unstuff(std::span<const uint8_t> source, size_t count, uint8_t* copy,
                  std::vector<uint32_t>* stuffings, size_t first_offset) {
  const hn::CappedTag<uint8_t, kUnstuffOverreach> d;
  const size_t width = hn::Lanes(d);
  size_t read = 0;
  size_t written = 0;
  while (read < count) {
    size_t plain = 0;
    if (read + width <= source.size()) {
      const auto bytes = hn::LoadU(d, &source[read]);
      hn::StoreU(bytes, d, copy + written);
      const intptr_t found = hn::FindFirstTrue(d, hn::Eq(bytes, hn::Set(d, marker::kPrefix)));
      if (found < 0) {
        read += width;
        written += width;
        continue;
      }
      plain = found;
    } else {
      copy[written] = source[read];
      plain = source[read] == marker::kPrefix ? 0 : 1;
    }
    read += plain;
    written += plain;
    if (read >= count || source[read] != marker::kPrefix) continue;
    if (read + 1 == source.size() || source[read + 1] != marker::kStuffing) break;
    copy[written++] = marker::kPrefix;
    read += 2;
    if (stuffings != nullptr) stuffings->push_back(static_cast<uint32_t>(first_offset + written));
    if (read > count) return {read, written};
  }
  const size_t excess = read - std::min(read, count);
  return {read - excess, written - excess};
}

}  // namespace
}  // namespace stoker::jpeg::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stoker::jpeg {

HWY_EXPORT(decode_streams);
HWY_EXPORT(unstuff);

Stream& decode_streams(const HuffmanTables& tables, const uint8_t* data,
                       std::span<Stream> streams) {
  return HWY_DYNAMIC_DISPATCH(decode_streams)(tables, data, streams);
}

// Out of line, as compilers that see a small limit on the size pick a slow string instruction.
void clear_blocks(int16_t* blocks, size_t count) {
  std::memset(blocks, 0, count * kBlockSize * sizeof *blocks);
}

Unstuffed unstuff(std::span<const uint8_t> source, size_t count, uint8_t* copy,
                  std::vector<uint32_t>* stuffings, size_t first_offset) {
  return HWY_DYNAMIC_DISPATCH(unstuff)(source, count, copy, stuffings, first_offset);
}

}  // namespace stoker::jpeg
#endif
