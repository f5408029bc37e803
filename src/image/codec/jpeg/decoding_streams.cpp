#include "image/codec/jpeg/decoding_streams.h"

#include <algorithm>
#include <cstddef>

#include "image/codec/jpeg/entropy_data.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "image/codec/jpeg/decoding_streams.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "image/codec/jpeg/stream_ops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace stoker::jpeg::HWY_NAMESPACE {
namespace {

// Decodes one look-up of a stream, or else one symbol that no entry covers. If it is `alone`, it
// goes on to its end. Returns false before an invalid code.
HWY_INLINE bool decode_one(const HuffmanTables& tables, DecodingStreams& streams, size_t stream,
                           bool is_alone) {
  streams.return_to_symbol(stream);
  uint32_t position = streams.position[stream];
  uint32_t last = streams.last[stream];
  uint32_t block = streams.block[stream];
  do {
    const uint32_t place = last + 1;
    const size_t table = tables.table_at(block, place % kBlockSize, DecodeEntry::kLeadPlaces);
    const uint64_t bits = bits_at(streams.data, std::min(position, streams.data_bits));
    const DecodeEntry& entry =
        tables.decode_entries()[table * kLookupSize + (bits >> (64 - kLookupBits))];
    CanonicalCode::Symbol symbol;
    if (HWY_LIKELY(entry.advance > 0)) {
#pragma GCC unroll 4
      for (size_t i = 0; i < DecodeEntry::kLeadPlaces; ++i)
        streams.coefficients[place + i] = entry.lead[i];
      const auto consumed = static_cast<int>(bits >> (64 - entry.length));
      symbol = {entry.length, entry.advance - 1, consumed + entry.bias};
    } else {
      symbol = tables.code(table).decode(bits);
      if (symbol.length == 0) return false;
    }
    position += symbol.length;
    tables.advance(last, block, symbol.run + 1);
    streams.coefficients[last] = static_cast<int16_t>(symbol.value);
    streams.value[stream] = symbol.value;
  } while (is_alone && last != streams.end[stream]);
  streams.position[stream] = position;
  streams.last[stream] = last;
  streams.block[stream] = block;
  return true;
}

#if STOKER_JPEG_VECTORS

static_assert(offsetof(DecodeEntry, bias) == 0 && offsetof(DecodeEntry, advance) == 2 &&
              offsetof(DecodeEntry, length) == 3 && offsetof(DecodeEntry, lead) == 4 &&
              DecodeEntry::kLeadPlaces == 3);

// One store for each stream writes the value that it reached before, and its entry's lead after it.
HWY_INLINE void write_leads(Numbers entries, Numbers values, int16_t* coefficients,
                            const uint32_t* lasts) {
  const Numbers to_upper_bytes = repeated(0x0680058004808080, 0x0E800D800C808080);
  const hn::Repartition<int16_t, GroupTag> d;
  const auto leads = hn::ShiftRight<8>(hn::BitCast(d, shuffle(entries, to_upper_bytes)));
  scatter(hn::Or(as_numbers(leads), hn::And(values, repeated(0xFFFF, 0xFFFF))), coefficients,
          lasts);
}

// A stream that has finished gets the empty entry, and so stays where it is.
HWY_INLINE void aim(const BlockMap& blocks, DecodingStreams& streams, size_t first,
                    const Group& group) {
  const Numbers entry = hn::Or(group.table<kLookupBits, DecodeEntry::kLeadPlaces>(blocks),
                               hn::ShiftRight<32 - kLookupBits>(group.high));
  store(hn::AndNot(where_equal(group.last, load(streams.end + first)), entry),
        streams.next + first);
  group.store_bits(streams, first);
}

// One look-up for the streams of a vector. Returns those whose entry was empty.
template <bool kRefillsNext>
HWY_INLINE StreamSet look_up(const HuffmanTables& tables, DecodingStreams& streams,
                             int16_t* coefficients, size_t first) {
  const Gathered entries = Gathered::from(tables.decode_entries(), streams.next + first);
  const Numbers symbols = entries.first_halves();
  const Numbers length = hn::ShiftRight<24>(symbols);
  const Numbers advance = byte_of<2>(symbols);
  const Numbers previous = load(streams.value + first);
  Group group(streams, first);
  const Numbers value = hn::Add(group.take(length), symbols);
  group.advance(tables.blocks(), advance, length);
  if constexpr (kRefillsNext) {
    group.aim_at_data(streams, first);
  } else {
    aim(tables.blocks(), streams, first, group);
  }
  write_leads(entries.even, previous, coefficients, streams.last + first);
  write_leads(entries.odd, odd_lanes(previous), coefficients, streams.last + first + 1);
  group.store_place(streams, first);
  store(hn::Or(hn::And(where_zero(advance), previous), hn::AndNot(where_zero(advance), value)),
        streams.value + first);
  return streams_where(where_zero(length)) << first;
}

// Runs the streams until some have finished or need decode_one(), and returns those.
HWY_INLINE StreamSet decode_together(const HuffmanTables& tables, DecodingStreams& streams,
                                     StreamSet busy) {
  int16_t* const coefficients = streams.coefficients;
  for_each_group(busy,
                 [&](size_t first) HWY_ATTR { Group(streams, first).aim_at_data(streams, first); });
  StreamSet stopped = 0;
  while (stopped == 0) {
    for_each_group(busy, [&](size_t first) HWY_ATTR {
      aim(tables.blocks(), streams, first, Group::refilled(streams, first));
    });
    for (int i = 1; i < kLookupsPerRefill; ++i) {
      for_each_group(busy, [&](size_t first)
                               HWY_ATTR { look_up<false>(tables, streams, coefficients, first); });
    }
    for_each_group(busy, [&](size_t first) HWY_ATTR {
      stopped |= busy & look_up<true>(tables, streams, coefficients, first);
    });
  }
  return stopped;
}

#else

StreamSet decode_together(const HuffmanTables&, DecodingStreams&, StreamSet busy) { return busy; }

#endif

StreamSet decode_streams(const HuffmanTables& tables, DecodingStreams& streams, StreamSet busy) {
  const bool is_alone = !STOKER_JPEG_VECTORS || std::has_single_bit(busy);
  StreamSet stopped = 0;
  while (stopped == 0) {
    const StreamSet waiting = is_alone ? busy : decode_together(tables, streams, busy);
    for_each_stream(waiting, [&](size_t stream) HWY_ATTR {
      streams.coefficients[streams.last[stream]] = static_cast<int16_t>(streams.value[stream]);
      if (streams.has_finished(stream) || !decode_one(tables, streams, stream, is_alone)) {
        stopped |= StreamSet{1} << stream;
      }
    });
  }
  return stopped;
}

}  // namespace
}  // namespace stoker::jpeg::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stoker::jpeg {

HWY_EXPORT(decode_streams);

StreamSet decode_streams(const HuffmanTables& tables, DecodingStreams& streams, StreamSet busy) {
  return HWY_DYNAMIC_DISPATCH(decode_streams)(tables, streams, busy);
}

}  // namespace stoker::jpeg
#endif
