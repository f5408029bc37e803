#include "image/codec/jpeg/skim_streams.h"

// The streams use no vectors, but gain from the shifts that come with AVX2.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "image/codec/jpeg/skim_streams.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace stoker::jpeg::HWY_NAMESPACE {
namespace {

// The part of a stream that stays in registers.
struct SkimCursor {
  uint64_t bits;
  uint32_t place;
  uint32_t position;
};

// To avoid a branch, every look-up writes the block's end. The block's last look-up gets it right.
HWY_INLINE bool skim_next(const HuffmanTables& tables, const uint8_t* data, SkimStream& stream,
                          SkimCursor& cursor) {
  const SkimMap& map = tables.skim_map();
  const auto place = static_cast<uint16_t>(cursor.place);
  const SkimEntry& entry = map.entries[place][cursor.bits >> (64 - kSkimBits)];
  cursor.place += map.jumps[place];
  uint32_t& block_end = stream.block_ends[cursor.place >> kSkimCountShift];
  if (const uint32_t length = entry.length; HWY_LIKELY(length != 0)) {
    cursor.place += entry.advance;
    cursor.bits <<= length;
    cursor.position += length;
  } else {
    const auto symbol = tables.skim_code(place).decode(bits_at(data, cursor.position));
    if (symbol.length == 0) return false;
    cursor.place += symbol.run + 1;
    cursor.position += symbol.length;
    cursor.bits = bits_at(data, cursor.position);
  }
  block_end = cursor.position;
  return true;
}

template <size_t... kStream>
HWY_NOINLINE SkimStream& run_skim_streams(const HuffmanTables& tables, const uint8_t* data,
                                          SkimStream* streams, std::index_sequence<kStream...>) {
  SkimCursor cursors[] = {{0, streams[kStream].place, streams[kStream].position}...};
  size_t stopped = 0;
  while (((cursors[kStream].place < streams[kStream].end_place || (stopped = kStream, false)) &&
          ...)) {
    ((cursors[kStream].bits = bits_at(data, cursors[kStream].position)), ...);
    static_assert(kLookupsPerRefill == 3);
    if (!(((skim_next(tables, data, streams[kStream], cursors[kStream]) ||
            (stopped = kStream, false)) &&
           ...) &&
          ((skim_next(tables, data, streams[kStream], cursors[kStream]) ||
            (stopped = kStream, false)) &&
           ...) &&
          ((skim_next(tables, data, streams[kStream], cursors[kStream]) ||
            (stopped = kStream, false)) &&
           ...))) {
      break;
    }
  }
  ((streams[kStream].place = cursors[kStream].place), ...);
  ((streams[kStream].position = cursors[kStream].position), ...);
  return streams[stopped];
}

SkimStream& skim_streams(const HuffmanTables& tables, const uint8_t* data,
                         std::span<SkimStream> streams) {
  return with_stream_count<kSkimmingStreams>(streams.size(), [&](auto numbers) -> SkimStream& {
    return run_skim_streams(tables, data, streams.data(), numbers);
  });
}

}  // namespace
}  // namespace stoker::jpeg::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stoker::jpeg {

HWY_EXPORT(skim_streams);

SkimStream& skim_streams(const HuffmanTables& tables, const uint8_t* data,
                         std::span<SkimStream> streams) {
  return HWY_DYNAMIC_DISPATCH(skim_streams)(tables, data, streams);
}

}  // namespace stoker::jpeg
#endif
