// The table for some number of bits (`room`) is made from those for fewer: the entries that start
// with a symbol are that symbol followed by the table for the bits that it leaves.
#include "image/codec/jpeg/table_entries.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "image/codec/jpeg/table_entries.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace stoker::jpeg::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// Tables are written in order and in whole vectors. No code is all ones, so the last are zeros.
template <class T>
using Tag = hn::CappedTag<T, kTableOverreach / sizeof(T)>;

template <class T>
HWY_INLINE T* fill(T* next, size_t count, T entry) {
  const Tag<T> d;
  for (size_t i = 0; i < count; i += hn::Lanes(d)) hn::StoreU(hn::Set(d, entry), d, next + i);
  return next + count;
}

// Entries are built as 64-bit integers. Only the bias can carry out of its field.
static_assert(std::endian::native == std::endian::little && offsetof(DecodeEntry, bias) == 0);
constexpr int kLengthShift = 8 * offsetof(DecodeEntry, length);
constexpr int kAdvanceShift = 8 * offsetof(DecodeEntry, advance);
constexpr int kLeadShift = 8 * offsetof(DecodeEntry, lead);

class DecodeTableBuilder {
 public:
  explicit DecodeTableBuilder(const CanonicalCode& ac) : ac_(ac) {}

  // Writes the 2^room entries that start with a symbol of `code` and have up to `places` of lead.
  void write(uint64_t* const table, const CanonicalCode& code, int room, int places) {
    uint64_t* next = table;
    code.for_each_code(room, [&](int bits, int length, int run, int size) HWY_ATTR {
      next = write_symbol(next, {bits, length, run, size}, room, places);
    });
    fill<uint64_t>(next, table + (1 << room) - next, 0);
  }

  // Writes the entries of the codes that start with kLongPrefixBits ones and that `table` lacks.
  void write_long(uint64_t* const table, uint64_t* const long_table) {
    uint64_t* next = long_table;
    ac_.for_each_long_code(kLongPrefixBits, [&](int bits, int length, int run, int size) HWY_ATTR {
      next = fill<uint64_t>(next, long_table + (bits << (kLookupBits - length)) - next, 0);
      next = write_symbol(next, {bits, length, run, size}, kLookupBits, 0);
    });
    fill<uint64_t>(next, long_table + kLookupSize - next, 0);
    std::replace(table + kLookupSize - (kLookupSize >> kLongPrefixBits), table + kLookupSize,
                 uint64_t{0}, uint64_t{kLongPrefixBits} << kLengthShift);
  }

 private:
  static constexpr int kLargestLeadSize = 7;  // a leading coefficient is one byte
  static constexpr size_t kSpare = kTableOverreach / sizeof(uint64_t);

  HWY_INLINE uint64_t* write_symbol(uint64_t* next, CanonicalCode::Code code, int room,
                                    int places) {
    const auto [bits, length, run, size] = code;
    const size_t count = size_t{1} << (room - length);
    const int left = room - length - size;
    if (left < kLookupBits - kMaxEntryBits || (size > 0 && count == 1)) {
      return fill<uint64_t>(next, count, 0);
    }
    const uint64_t extent = static_cast<uint64_t>(length + size) << kLengthShift |
                            static_cast<uint64_t>(run + 1) << kAdvanceShift;
    const int negative_offset = 1 - (1 << size);
    const uint64_t positive = extent | static_cast<uint16_t>(-(bits << size));
    const uint64_t negative = extent | static_cast<uint16_t>(negative_offset - (bits << size));
    if (left < 1 || run >= places || size > kLargestLeadSize) {
      return fill(fill(next, count / 2, negative), count - count / 2, positive);
    }

    const Tag<uint64_t> d;
    const auto bias_bits = hn::Set(d, 0xFFFF);
    const uint64_t* const rests = table_for(left, places - run - 1);
    for (int value = 0; value < 1 << size; ++value, next += size_t{1} << left) {
      const bool is_positive = 2 * value >= 1 << size;
      const auto alone = hn::Set(d, is_positive ? positive : negative);
      const uint64_t lead = static_cast<uint8_t>(is_positive ? value : value + negative_offset);
      const auto added = hn::Set(d, lead << (kLeadShift + 8 * run) | extent);
      const auto in_bias = hn::Set(d, static_cast<uint64_t>(-(bits << size | value)));
      for (size_t i = 0; i < size_t{1} << left; i += hn::Lanes(d)) {
        const auto rest = hn::LoadU(d, rests + i);
        const auto others = hn::And(rest, hn::Set(d, (uint64_t{1} << kLeadShift) - 1));
        const auto moved = hn::Or(others, hn::ShiftLeftSame(hn::Xor(rest, others), 8 * (run + 1)));
        const auto rest_length = hn::ShiftRight<kLengthShift>(others);
        const auto bias = hn::Add(rest, hn::Shl(in_bias, rest_length));
        const auto both =
            hn::Or(hn::AndNot(bias_bits, hn::Add(moved, added)), hn::And(bias_bits, bias));
        hn::StoreU(hn::IfThenElse(hn::Eq(rest, hn::Zero(d)), alone, both), d, next + i);
      }
    }
    return next;
  }

  const uint64_t* table_for(int room, int places) {
    uint64_t* const table = &smaller_[places][(size_t{1} << room) + room * kSpare];
    if (!std::exchange(is_written_[places][room], true)) write(table, ac_, room, places);
    return table;
  }

  const CanonicalCode& ac_;
  bool is_written_[DecodeEntry::kLeadPlaces][kLookupBits] = {};
  uint64_t smaller_[DecodeEntry::kLeadPlaces][kLookupSize + kLookupBits * kSpare];
};

void build_decode_entries(const CanonicalCode& dc, const CanonicalCode& ac, DecodeEntry* tables) {
  DecodeTableBuilder builder(ac);
  auto* const numbers = reinterpret_cast<uint64_t*>(tables);
  builder.write(numbers + kDc * kLookupSize, dc, kLookupBits, DecodeEntry::kLeadPlaces);
  builder.write(numbers + kLastAc * kLookupSize, ac, kLookupBits, 0);
  builder.write(numbers + kAc * kLookupSize, ac, kLookupBits, DecodeEntry::kLeadPlaces);
  builder.write_long(numbers + kAc * kLookupSize, numbers + kLongAc * kLookupSize);
}

// Skimming entries are built as 16-bit integers.
static_assert(offsetof(SkimEntry, advance) == 1);
constexpr int kSkimAdvanceShift = 8;
constexpr size_t kSkimSpare = kTableOverreach / sizeof(SkimEntry);

constexpr size_t skim_table_start(int room) { return (size_t{1} << room) + room * kSkimSpare; }

constexpr uint16_t skim_entry(int length, int run) {
  return static_cast<uint16_t>(length | (run + 1) << kSkimAdvanceShift);
}

// `rests`, if given, holds the tables of what can follow.
void write_skim_entries(uint16_t* const table, int room, const CanonicalCode& code,
                        const uint16_t* rests) {
  const Tag<uint16_t> d;
  const hn::RebindToSigned<decltype(d)> numbers;
  uint16_t* next = table;
  code.for_each_code(room, [&](int /*bits*/, int length, int run, int size) HWY_ATTR {
    const size_t count = size_t{1} << (room - length);
    const int left = room - length - size;
    const uint16_t entry = skim_entry(length + size, run);
    if (run >= kLongestSkimAdvance || left < 1 || rests == nullptr) {
      next = fill(next, count, entry);
    } else {
      const auto alone = hn::Set(d, entry);
      const auto advance_bits = hn::Set(d, (kBlockSize - 1) << kSkimAdvanceShift);
      const auto longest = hn::Set(numbers, kLongestSkimAdvance << kSkimAdvanceShift);
      const size_t period = size_t{1} << left;  // every value of the symbol has the same entries
      for (const uint16_t* const end = next + count; next < end; next += period) {
        for (size_t i = 0; i < period; i += hn::Lanes(d)) {
          const auto both = hn::Add(alone, hn::LoadU(d, rests + skim_table_start(left) + i));
          const auto is_far = hn::Gt(hn::BitCast(numbers, hn::And(both, advance_bits)), longest);
          hn::StoreU(hn::IfThenElse(hn::RebindMask(d, is_far), alone, both), d, next + i);
        }
      }
    }
  });
  fill<uint16_t>(next, table + (1 << room) - next, 0);
}

void write_long_skim_entries(uint16_t* const table, uint16_t* const long_table,
                             const CanonicalCode& ac, int room) {
  const size_t size = size_t{1} << room;
  uint16_t* next = long_table;
  ac.for_each_long_code(
      kLongPrefixBits, [&](int bits, int length, int run, int value_bits) HWY_ATTR {
        next = fill<uint16_t>(next, long_table + (bits << (room - length)) - next, 0);
        next = fill(next, size_t{1} << (room - length), skim_entry(length + value_bits, run));
      });
  fill<uint16_t>(next, long_table + size - next, 0);
  std::replace(table + size - (size >> kLongPrefixBits), table + size, 0, kLongPrefixBits);
}

void build_skim_entries(const CanonicalCode& dc, const CanonicalCode& ac, int bits,
                        SkimEntry* entries) {
  auto* const tables = reinterpret_cast<uint16_t*>(entries);
  uint16_t rests[skim_table_start(kMostSkimBits)];
  for (int room = 1; room < bits; ++room) {
    write_skim_entries(&rests[skim_table_start(room)], room, ac, rests);
  }
  write_skim_entries(tables + kDc * kSkimSize, bits, dc, rests);
  write_skim_entries(tables + kLastAc * kSkimSize, bits, ac, nullptr);
  write_skim_entries(tables + kAc * kSkimSize, bits, ac, rests);
  write_long_skim_entries(tables + kAc * kSkimSize, tables + kLongAc * kSkimSize, ac, bits);
}

}  // namespace
}  // namespace stoker::jpeg::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stoker::jpeg {

HWY_EXPORT(build_decode_entries);
HWY_EXPORT(build_skim_entries);

void build_decode_entries(const CanonicalCode& dc, const CanonicalCode& ac, DecodeEntry* tables) {
  HWY_DYNAMIC_DISPATCH(build_decode_entries)(dc, ac, tables);
}

void build_skim_entries(const CanonicalCode& dc, const CanonicalCode& ac, int bits,
                        SkimEntry* tables) {
  HWY_DYNAMIC_DISPATCH(build_skim_entries)(dc, ac, bits, tables);
}

}  // namespace stoker::jpeg
#endif
