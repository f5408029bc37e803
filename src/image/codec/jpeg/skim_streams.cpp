#include "image/codec/jpeg/skim_streams.h"

#include <algorithm>
#include <cstddef>

#include "image/codec/jpeg/entropy_data.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "image/codec/jpeg/skim_streams.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "image/codec/jpeg/stream_ops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace stoker::jpeg::HWY_NAMESPACE {
namespace {

// Skims one look-up of a stream, or else one symbol that no entry covers. If it is `alone`, it goes
// on until it has finished or is full. Returns false before an invalid code.
HWY_INLINE bool skim_one(const HuffmanTables& tables, SkimStreams& streams, size_t stream,
                         bool is_alone) {
  uint32_t position = streams.position[stream];
  uint32_t last = streams.last[stream];
  uint32_t block = streams.block[stream];
  SkimEntry entry;
  do {
    const size_t table = tables.table_at(block, (last + 1) % kBlockSize, kLongestSkimAdvance);
    const uint64_t bits = bits_at(streams.data, position);
    entry = tables.skim_entries()[table * kSkimSize + (bits >> (64 - tables.skim_bits()))];
    if (HWY_UNLIKELY(entry.advance == 0)) {
      const CanonicalCode::Symbol symbol = tables.code(table).decode(bits);
      entry = {static_cast<uint8_t>(symbol.length), static_cast<uint8_t>(symbol.run + 1)};
      if (entry.length == 0) break;
    }
    position += entry.length;
    if (tables.advance(last, block, entry.advance)) {
      streams.ends[stream][streams.end_count[stream]++] = position;
    }
  } while (is_alone && position < streams.stop[stream] && !streams.is_full(stream));
  streams.position[stream] = position;
  streams.last[stream] = last;
  streams.block[stream] = block;
  return entry.length > 0;
}

#if STOKER_JPEG_VECTORS

constexpr int kSkimsPerRefill = 4;

// The streams' positions after each look-up. Sorting out those that end a block is left for later,
// since a store to each stream's own list would cost as much as the look-up.
class SkimLog {
 public:
  HWY_INLINE void note(size_t turn, size_t first, Numbers position, Numbers ended) {
    store(position, positions_ + kRow * turn + first);
    uint32_t* const bits = ends_[turn / 32] + first;
    store(hn::Or(load(bits), hn::And(ended, all(uint32_t{1} << turn % 32))), bits);
  }

  // Adds the ends of blocks to the streams' lists. Returns the streams that are full.
  HWY_INLINE StreamSet sort(SkimStreams& streams, StreamSet busy) const {
    static_assert(SkimStreams::kTurns == 64);
    constexpr uint64_t kLastTurn = uint64_t{1} << 63;
    StreamSet full = 0;
    for_each_stream(busy, [&](size_t stream) HWY_ATTR {
      uint64_t turns = uint64_t{ends_[1][stream]} << 32 | ends_[0][stream];
      const uint32_t* const positions = positions_ + stream;
      uint32_t* next = streams.ends[stream] + streams.end_count[stream];
      streams.end_count[stream] += std::popcount(turns);
      full |= StreamSet{streams.is_full(stream)} << stream;
      do {  // in eights, which makes the branch predictable
#pragma GCC unroll 8
        for (int i = 0; i < 8; ++i, turns &= turns - 1) {
          *next++ = positions[kRow * hwy::Num0BitsBelowLS1Bit_Nonzero64(turns | kLastTurn)];
        }
      } while (turns != 0);
    });
    return full;
  }

 private:
  static constexpr size_t kRow = std::bit_ceil(kStreamCount);

  alignas(32) uint32_t positions_[SkimStreams::kTurns * kRow];
  PerStream ends_[2] = {};  // a bit for each turn
};

// Positions may wrap around, but two that are compared lie close together.
HWY_INLINE Numbers where_before(Numbers position, Numbers other) {
  return as_numbers(hn::ShiftRight<31>(hn::BitCast(kSignedNumbers, hn::Sub(position, other))));
}

// A stream at its limit gets the empty entry, and so waits for the next refill.
HWY_INLINE void aim(const HuffmanTables& tables, SkimStreams& streams, size_t first,
                    const Group& group, Numbers limit) {
  const Numbers entry = hn::Or(group.table<kMostSkimBits, kLongestSkimAdvance>(tables.blocks()),
                               hn::Shr(group.high, all(32 - tables.skim_bits())));
  store(hn::And(where_before(group.position, limit), entry), streams.next + first);
  group.store_bits(streams, first);
}

HWY_INLINE void refill(const HuffmanTables& tables, SkimStreams& streams, size_t first) {
  const Group group = Group::refilled(streams, first);
  const Numbers beyond = hn::Add(hn::AndNot(all(7), group.position), all(64 - kMostSkimBits + 1));
  const Numbers limit = hn::Min(beyond, load(streams.stop + first));
  store(limit, streams.limit + first);
  aim(tables, streams, first, group, limit);
}

// One look-up for the streams of a vector. Returns those that have finished or need skim_one().
template <bool kRefillsNext>
HWY_INLINE StreamSet look_up(const HuffmanTables& tables, SkimStreams& streams, size_t first,
                             SkimLog& log, size_t turn) {
  static_assert(offsetof(SkimEntry, length) == 0 && offsetof(SkimEntry, advance) == 1);
  const Numbers entries =
      Gathered::from(tables.skim_entries(), streams.next + first).first_halves();
  const Numbers length = hn::And(entries, all(0xFF));
  const Numbers limit = load(streams.limit + first);
  Group group(streams, first);
  group.take(length);
  const Numbers ended = group.advance(tables.blocks(), byte_of<1>(entries), length);
  if constexpr (kRefillsNext) {
    group.aim_at_data(streams, first);
  } else {
    aim(tables, streams, first, group, limit);
  }
  group.store_place(streams, first);
  log.note(turn, first, group.position, ended);
  const Numbers is_stuck = hn::And(where_zero(length), where_before(group.position, limit));
  const Numbers has_finished = hn::Not(where_before(group.position, load(streams.stop + first)));
  return streams_where(hn::Or(is_stuck, has_finished)) << first;
}

// Runs the streams until some have finished, are full or need skim_one(), and returns those.
HWY_INLINE StreamSet skim_together(const HuffmanTables& tables, SkimStreams& streams,
                                   StreamSet busy) {
  for_each_group(busy,
                 [&](size_t first) HWY_ATTR { Group(streams, first).aim_at_data(streams, first); });
  StreamSet stopped = 0;
  while (stopped == 0) {
    SkimLog log;
    for (size_t turn = 0; stopped == 0 && turn < SkimStreams::kTurns; ++turn) {
      for_each_group(busy, [&](size_t first) HWY_ATTR { refill(tables, streams, first); });
      for (int i = 1; i < kSkimsPerRefill; ++i, ++turn) {
        for_each_group(busy, [&](size_t first)
                                 HWY_ATTR { look_up<false>(tables, streams, first, log, turn); });
      }
      for_each_group(busy, [&](size_t first) HWY_ATTR {
        stopped |= busy & look_up<true>(tables, streams, first, log, turn);
      });
    }
    stopped |= log.sort(streams, busy);
  }
  return stopped;
}

#else

StreamSet skim_together(const HuffmanTables&, SkimStreams&, StreamSet busy) { return busy; }

#endif

StreamSet skim_streams(const HuffmanTables& tables, SkimStreams& streams, StreamSet busy) {
  const bool is_alone = !STOKER_JPEG_VECTORS || std::has_single_bit(busy);
  StreamSet stopped = 0;
  while (stopped == 0) {
    const StreamSet waiting = is_alone ? busy : skim_together(tables, streams, busy);
    for_each_stream(waiting, [&](size_t stream) HWY_ATTR {
      streams.return_to_symbol(stream);
      const auto must_stop = [&] {
        return streams.has_finished(stream) || streams.is_full(stream);
      };
      if (must_stop() || !skim_one(tables, streams, stream, is_alone) || must_stop()) {
        stopped |= StreamSet{1} << stream;
      }
    });
  }
  return stopped;
}

void read_dc_differences(const Header& header, const HuffmanTables& tables, const uint8_t* data,
                         std::span<const uint32_t> starts, int16_t* differences) {
  const size_t blocks = header.mcu_blocks();
  const auto read_slowly = [&](size_t first, size_t end) HWY_ATTR {
    for (size_t i = first; i < end; ++i) {
      const CanonicalCode& code = tables.code(tables.table_at(BlockMap::kFirst + i % blocks, 0, 0));
      differences[i] = static_cast<int16_t>(code.decode(bits_at(data, starts[i])).value);
    }
  };
  size_t done = 0;
#if STOKER_JPEG_VECTORS
  // Each step is taken for a whole batch, so that its loads do not wait for one another.
  constexpr size_t kBatch = 48;  // every size of MCU divides it
  alignas(32) uint32_t first_entries[kBatch], next[kBatch], bits[kBatch];
  for (size_t i = 0; i < kBatch; ++i) {
    first_entries[i] = header.component_of(static_cast<int>(i % blocks)) << kDcBits;
  }
  for (; done + kBatch <= starts.size(); done += kBatch) {
    const auto positions = [&](size_t i)
                               HWY_ATTR { return hn::LoadU(kNumbers, &starts[done + i]); };
    for (size_t i = 0; i < kBatch; i += kGroupStreams) {
      store(hn::ShiftRight<3>(positions(i)), next + i);
    }
    for (size_t i = 0; i < kBatch; i += kGroupStreams) {
      const Numbers words = big_endian(Gathered::from(data, next + i).first_halves());
      const Numbers top = hn::Shl(words, hn::And(positions(i), all(7)));
      store(top, bits + i);
      store(hn::Or(hn::ShiftRight<32 - kDcBits>(top), load(first_entries + i)), next + i);
    }
    for (size_t i = 0; i < kBatch; i += kGroupStreams) {
      const Numbers entries = Gathered::from(tables.dc_entries(), next + i).first_halves();
      const Numbers drop = hn::And(entries, all(0xFFFF));
      const auto value = hn::BitCast(
          kSignedNumbers, hn::Add(hn::ShiftLeft<16>(hn::Shr(load(bits + i), drop)), entries));
      const hn::Rebind<int16_t, GroupTag> words;
      hn::StoreU(hn::DemoteTo(words, hn::ShiftRight<16>(value)), words, differences + done + i);
      for_each_stream(streams_where(where_zero(drop)), [&](size_t lane) HWY_ATTR {
        read_slowly(done + i + lane, done + i + lane + 1);
      });
    }
  }
#endif
  read_slowly(done, starts.size());
}

}  // namespace
}  // namespace stoker::jpeg::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stoker::jpeg {

HWY_EXPORT(skim_streams);
HWY_EXPORT(read_dc_differences);

StreamSet skim_streams(const HuffmanTables& tables, SkimStreams& streams, StreamSet busy) {
  return HWY_DYNAMIC_DISPATCH(skim_streams)(tables, streams, busy);
}

void read_dc_differences(const Header& header, const HuffmanTables& tables, const uint8_t* data,
                         std::span<const uint32_t> starts, int16_t* differences) {
  HWY_DYNAMIC_DISPATCH(read_dc_differences)(header, tables, data, starts, differences);
}

}  // namespace stoker::jpeg
#endif
