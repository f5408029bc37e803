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

// Entries are built by adding 64-bit integers, whose fields never carry into one another. The bias
// may wrap around, so it is the top field.
static_assert(std::endian::native == std::endian::little && offsetof(DecodeEntry, bias) == 6);
constexpr int kLengthShift = 8 * offsetof(DecodeEntry, length);
constexpr int kRunShift = 8 * offsetof(DecodeEntry, run);
constexpr int kBiasShift = 8 * offsetof(DecodeEntry, bias);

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
    const uint64_t positive = static_cast<uint64_t>(length + size) << kLengthShift |
                              static_cast<uint64_t>(run) << kRunShift |
                              static_cast<uint64_t>(-(bits << size)) << kBiasShift;
    const int negative_offset = 1 - (1 << size);
    const uint64_t negative = positive + (static_cast<uint64_t>(negative_offset) << kBiasShift);
    if (left < 1 || run >= places || size > kLargestLeadSize) {
      return fill(fill(next, count / 2, negative), count - count / 2, positive);
    }

    const Tag<uint64_t> d;
    const uint64_t* const rests = table_for(left, places - run - 1);
    for (int value = 0; value < 1 << size; ++value, next += size_t{1} << left) {
      const bool is_positive = 2 * value >= 1 << size;
      const auto alone = hn::Set(d, is_positive ? positive : negative);
      const uint64_t lead = static_cast<uint8_t>(is_positive ? value : value + negative_offset);
      const auto added =
          hn::Set(d, lead << 8 * run | static_cast<uint64_t>(length + size) << kLengthShift |
                         static_cast<uint64_t>(run + 1) << kRunShift);
      const auto in_bias = hn::Set(d, static_cast<uint64_t>(bits << size | value) << kBiasShift);
      for (size_t i = 0; i < size_t{1} << left; i += hn::Lanes(d)) {
        const auto rest = hn::LoadU(d, rests + i);
        const auto leads = hn::And(rest, hn::Set(d, 0xFFFFFFFF));
        const auto moved = hn::Or(hn::Xor(rest, leads), hn::ShiftLeftSame(leads, 8 * (run + 1)));
        const auto rest_length = hn::And(hn::ShiftRight<kLengthShift>(rest), hn::Set(d, 63));
        const auto both = hn::Sub(hn::Add(moved, added), hn::Shl(in_bias, rest_length));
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
  builder.write(numbers + kDc * kLookupSize + kDcSpareBits, dc, kLookupBits - kDcSpareBits,
                DecodeEntry::kLeadPlaces);
  builder.write(numbers + kAc * kLookupSize, ac, kLookupBits, DecodeEntry::kLeadPlaces);
  builder.write(numbers + kLastAc * kLookupSize, ac, kLookupBits, 0);
}

// The last look-up before a refill needs only its own bits to be there.
constexpr int kMaxSkimBits = (57 - kSkimBits) / (kLookupsPerRefill - 1);
constexpr size_t kSkimSpare = kTableOverreach / sizeof(SkimEntry);

constexpr size_t skim_table_start(int room) { return (size_t{1} << room) + room * kSkimSpare; }

// `rests`, if given, holds the tables of what can follow.
void write_skim_entries(SkimEntry* const table, int room, const CanonicalCode& code,
                        const SkimEntry* rests) {
  const Tag<SkimEntry> d;
  const hn::RebindToSigned<decltype(d)> numbers;
  SkimEntry* next = table;
  code.for_each_code(room, [&](int /*bits*/, int length, int run, int size) HWY_ATTR {
    const size_t count = size_t{1} << (room - length);
    const int left = room - length - size;
    const SkimEntry entry = length + size + ((run + 1) << kSkimPlaceShift);
    if (left < kSkimBits - kMaxSkimBits) {
      next = fill<SkimEntry>(next, count, 0);
    } else if (run >= kLongestSkimAdvance || left < 1 || rests == nullptr) {
      next = fill(next, count, entry);
    } else {
      const auto alone = hn::Set(d, entry);
      const auto advance_bits = hn::Set(d, (kBlockSize - 1) << kSkimPlaceShift);
      const auto longest = hn::Set(numbers, kLongestSkimAdvance << kSkimPlaceShift);
      const size_t period = size_t{1} << left;  // every value of the symbol has the same entries
      for (const SkimEntry* const end = next + count; next < end; next += period) {
        for (size_t i = 0; i < period; i += hn::Lanes(d)) {
          const auto both = hn::Add(alone, hn::LoadU(d, rests + skim_table_start(left) + i));
          const auto is_far = hn::Gt(hn::BitCast(numbers, hn::And(both, advance_bits)), longest);
          hn::StoreU(hn::IfThenElse(hn::RebindMask(d, is_far), alone, both), d, next + i);
        }
      }
    }
  });
  fill<SkimEntry>(next, table + (1 << room) - next, 0);
}

void build_skim_entries(const CanonicalCode& dc, const CanonicalCode& ac, SkimEntry* tables) {
  SkimEntry rests[skim_table_start(kSkimBits)];
  for (int room = 1; room < kSkimBits; ++room) {
    write_skim_entries(&rests[skim_table_start(room)], room, ac, rests);
  }
  write_skim_entries(tables + kDc * kSkimSize, kSkimBits, dc, rests);
  write_skim_entries(tables + kAc * kSkimSize, kSkimBits, ac, rests);
  write_skim_entries(tables + kLastAc * kSkimSize, kSkimBits, ac, nullptr);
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

void build_skim_entries(const CanonicalCode& dc, const CanonicalCode& ac, SkimEntry* tables) {
  HWY_DYNAMIC_DISPATCH(build_skim_entries)(dc, ac, tables);
}

}  // namespace stoker::jpeg
#endif
