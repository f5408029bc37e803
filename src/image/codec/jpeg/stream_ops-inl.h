// The steps that decoding and skimming share. Each 32-bit lane of a vector is a stream.
#if defined(STOKER_JPEG_STREAM_OPS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef STOKER_JPEG_STREAM_OPS_INL_H
#undef STOKER_JPEG_STREAM_OPS_INL_H
#else
#define STOKER_JPEG_STREAM_OPS_INL_H
#endif

#include <hwy/highway.h>

#include "image/codec/jpeg/streams.h"
#include "image/codec/jpeg/vector_ops-inl.h"

#if STOKER_JPEG_VECTORS
HWY_BEFORE_NAMESPACE();
namespace stoker::jpeg::HWY_NAMESPACE {

// Wider vectors would need more streams than a small image can keep busy.
inline constexpr size_t kGroupStreams = HWY_MIN(kWords / 2, 8);

using GroupTag = hn::CappedTag<uint32_t, kGroupStreams>;
using Numbers = hn::Vec<GroupTag>;
inline constexpr GroupTag kNumbers;
inline constexpr hn::RebindToSigned<GroupTag> kSignedNumbers;
inline constexpr hn::Repartition<uint8_t, GroupTag> kNumberBytes;
inline constexpr hn::Repartition<uint64_t, GroupTag> kNumberPairs;

template <class V>
HWY_INLINE Numbers as_numbers(V vector) {
  return hn::BitCast(kNumbers, vector);
}

HWY_INLINE Numbers all(uint32_t number) { return hn::Set(kNumbers, number); }
HWY_INLINE Numbers load(const uint32_t* lanes) { return hn::Load(kNumbers, lanes); }
HWY_INLINE void store(Numbers numbers, uint32_t* lanes) { hn::Store(numbers, kNumbers, lanes); }

// The same 16 bytes in each part of a vector.
HWY_INLINE Numbers repeated(uint64_t first, uint64_t second) {
  return as_numbers(hn::OddEven(hn::Set(kNumberPairs, second), hn::Set(kNumberPairs, first)));
}

// Each odd lane, moved to the even one before it.
HWY_INLINE Numbers odd_lanes(Numbers numbers) {
  return as_numbers(hn::ShiftRight<32>(hn::BitCast(kNumberPairs, numbers)));
}

// These give -1 where the comparison holds, and otherwise 0. They take the numbers as signed.
HWY_INLINE Numbers where_equal(Numbers a, Numbers b) {
  return hn::VecFromMask(kNumbers, hn::Eq(a, b));
}
HWY_INLINE Numbers where_zero(Numbers a) { return where_equal(a, hn::Zero(kNumbers)); }
HWY_INLINE Numbers where_above(Numbers a, Numbers b) {
  return as_numbers(hn::VecFromMask(
      kSignedNumbers, hn::Gt(hn::BitCast(kSignedNumbers, a), hn::BitCast(kSignedNumbers, b))));
}

HWY_INLINE StreamSet streams_where(Numbers condition) {
  uint8_t bits[8];
  hn::StoreMaskBits(kNumbers, hn::MaskFromVec(condition), bits);
  return bits[0];
}

// Picks within each 16 bytes. An index of 0x80 gives zero.
HWY_INLINE Numbers shuffle(Numbers bytes, Numbers indices) {
  return as_numbers(hn::TableLookupBytesOr0(hn::BitCast(kNumberBytes, bytes),
                                            hn::BitCast(kNumberBytes, indices)));
}

template <uint64_t kByte>
HWY_INLINE Numbers byte_of(Numbers numbers) {
  constexpr uint64_t kBoth = 0x100000001;
  constexpr uint64_t kFirst = 0x8080800480808000 + kByte * kBoth;
  return shuffle(numbers, repeated(kFirst, kFirst + 8 * kBoth));
}

HWY_INLINE Numbers look_up_bytes(const uint8_t (&table)[16], Numbers indices) {
  return shuffle(as_numbers(hn::LoadDup128(kNumberBytes, table)), indices);
}

// These two move eight bytes for every other lane of `offsets`. On many processors, separate loads
// are quicker than a gather instruction. Highway would spend a shuffle on each upper half.
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2

template <class T>
HWY_INLINE Numbers gather(const T* base, const uint32_t* offsets) {
  const auto two = [&](size_t i) HWY_ATTR {
    const __m128 lower = _mm_castsi128_ps(_mm_loadu_si64(base + offsets[i]));
    return _mm_loadh_pi(lower, reinterpret_cast<const __m64*>(base + offsets[i + 2]));
  };
  return Numbers{_mm256_castps_si256(_mm256_set_m128(two(4), two(0)))};
}

HWY_INLINE void scatter(Numbers numbers, int16_t* base, const uint32_t* offsets) {
  const auto two = [&](__m128i both, size_t i) HWY_ATTR {
    _mm_storeu_si64(base + offsets[i], both);
    _mm_storeh_pi(reinterpret_cast<__m64*>(base + offsets[i + 2]), _mm_castsi128_ps(both));
  };
  two(_mm256_castsi256_si128(numbers.raw), 0);
  two(_mm256_extracti128_si256(numbers.raw, 1), 4);
}

#else

template <class T>
HWY_INLINE Numbers gather(const T* base, const uint32_t* offsets) {
  const auto one = [&](size_t i) HWY_ATTR {
    return hn::LoadU(hn::Full64<uint8_t>(), reinterpret_cast<const uint8_t*>(base + offsets[i]));
  };
  return as_numbers(hn::Combine(kNumberBytes, one(2), one(0)));
}

HWY_INLINE void scatter(Numbers numbers, int16_t* base, const uint32_t* offsets) {
  const hn::Full64<int16_t> half;
  const auto words = hn::BitCast(hn::Full128<int16_t>(), numbers);
  hn::StoreU(hn::LowerHalf(half, words), half, base + offsets[0]);
  hn::StoreU(hn::UpperHalf(half, words), half, base + offsets[2]);
}

#endif

// Eight bytes for each stream.
struct Gathered {
  Numbers even;  // those of streams 0, 2 and so on
  Numbers odd;

  template <class T>
  static HWY_INLINE Gathered from(const T* base, const uint32_t* offsets) {
    return {gather(base, offsets), gather(base, offsets + 1)};
  }

  HWY_INLINE Numbers first_halves() const {
    return hn::OddEven(as_numbers(hn::ShiftLeft<32>(hn::BitCast(kNumberPairs, odd))), even);
  }
  HWY_INLINE Numbers second_halves() const { return hn::OddEven(odd, odd_lanes(even)); }
};

HWY_INLINE Numbers big_endian(Numbers numbers) {
  return shuffle(numbers, repeated(0x0405060700010203, 0x0C0D0E0F08090A0B));
}

// The streams of one vector, from stream `first` on. The registers cannot hold several groups, so
// each step loads and stores its own.
struct Group {
  Numbers position, last, block, high, low;

  HWY_INLINE Group(const Streams& streams, size_t first)
      : position(load(streams.position + first)),
        last(load(streams.last + first)),
        block(load(streams.block + first)),
        high(load(streams.high + first)),
        low(load(streams.low + first)) {}

  HWY_INLINE void store_place(Streams& streams, size_t first) const {
    store(position, streams.position + first);
    store(last, streams.last + first);
    store(block, streams.block + first);
  }

  HWY_INLINE void store_bits(Streams& streams, size_t first) const {
    store(high, streams.high + first);
    store(low, streams.low + first);
  }

  HWY_INLINE void aim_at_data(Streams& streams, size_t first) const {
    store(hn::ShiftRight<3>(hn::Min(position, all(streams.data_bits))), streams.next + first);
  }

  // After aim_at_data(), this gives each stream at least 57 bits.
  static HWY_INLINE Group refilled(const Streams& streams, size_t first) {
    const Gathered words = Gathered::from(streams.data, streams.next + first);
    Group group(streams, first);
    group.high = big_endian(words.first_halves());
    group.low = big_endian(words.second_halves());
    group.take(hn::And(group.position, all(7)));
    return group;
  }

  // The first entry of each stream's next table. This is HuffmanTables::table_at() without
  // branches.
  template <int kTableBits, int kReach>
  HWY_INLINE Numbers table(const BlockMap& blocks) const {
    static_assert(kLastAc == kAc - 1 && kDc == kAc - 2);
    const Numbers coefficient = hn::And(last, all(kBlockSize - 1));
    const Numbers kind = hn::Add(where_above(coefficient, all(kBlockSize - 2 - kReach)),
                                 where_equal(coefficient, all(kBlockSize - 1)));
    return hn::ShiftLeft<kTableBits>(hn::Add(look_up_bytes(blocks.ac_tables, block), kind));
  }

  // Drops up to 31 bits, and returns them.
  HWY_INLINE Numbers take(Numbers count) {
    const auto upper_bits = [count](Numbers bits) HWY_ATTR {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
      return hn::Shr(bits, hn::Sub(all(32), count));  // here a shift by 32 gives zero
#else
      return hn::Shr(hn::ShiftRight<1>(bits), hn::Sub(all(31), count));
#endif
    };
    const Numbers taken = upper_bits(high);
    high = hn::Or(hn::Shl(high, count), upper_bits(low));
    low = hn::Shl(low, count);
    return taken;
  }

  // As HuffmanTables::advance(). An entry that advances by nothing is empty, or has taken the start
  // of a long code. Returns -1 for the streams that have ended a block.
  HWY_INLINE Numbers advance(const BlockMap& blocks, Numbers coefficients, Numbers length) {
    const Numbers block_end = hn::Or(hn::Add(last, all(1)), all(kBlockSize - 1));
    last = hn::Min(hn::Add(last, coefficients), block_end);
    const Numbers ended = where_equal(last, block_end);
    const Numbers stays = where_zero(coefficients);
    block = hn::Or(hn::And(stays, hn::Add(block, length)),
                   look_up_bytes(blocks.wrapped, hn::AndNot(stays, hn::Sub(block, ended))));
    position = hn::Add(position, length);
    return ended;
  }
};

// Calls `work` with the first stream of each group, up to the last that has a `busy` one.
template <class Work>
HWY_INLINE void for_each_group(StreamSet busy, Work work) {
  const size_t count = std::bit_width(busy);
  size_t first = 0;
  do {
    work(first);
    first += kGroupStreams;
  } while (first < count);
}

}  // namespace stoker::jpeg::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif

#endif
