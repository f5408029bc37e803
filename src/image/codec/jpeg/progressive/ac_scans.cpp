#include "image/codec/jpeg/progressive/ac_scans.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "image/codec/jpeg/entropy_data.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "image/codec/jpeg/progressive/ac_scans.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "image/codec/jpeg/vector_ops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace stoker::jpeg::HWY_NAMESPACE {
namespace {

using Entry = ScanTable::Entry;

// Two tables over the bytes of a mask do the work of x86's bit deposit instruction, which Arm lacks
// and AMD's processors before Zen 3 run very slowly.
struct ByteTables {
  uint64_t set_bits[256] = {};  // the numbers of a byte's set bits, one in each byte
  alignas(16) uint16_t selectors[256][8] = {};  // the top bit for the first set bit, and so on
};

constexpr ByteTables kByteTables = [] {
  ByteTables tables;
  for (int byte = 0; byte < 256; ++byte) {
    for (int bit = 0, rank = 0; bit < 8; ++bit) {
      if ((byte >> bit & 1) == 0) continue;
      tables.set_bits[byte] |= static_cast<uint64_t>(bit) << 8 * rank;
      tables.selectors[byte][bit] = static_cast<uint16_t>(0x8000 >> rank++);
    }
  }
  return tables;
}();

// `list` has room for 8 more.
HWY_INLINE size_t list_set_bits(uint64_t mask, uint8_t* list) {
  static_assert(std::endian::native == std::endian::little);
  size_t count = 0;
#pragma GCC unroll 8
  for (uint64_t first = 0; first < kBlockSize; first += 8) {
    const uint64_t byte = mask >> first & 255;
    const uint64_t numbers = kByteTables.set_bits[byte] + first * 0x0101010101010101;
    std::memcpy(list + count, &numbers, sizeof numbers);
    count += __builtin_popcountll(byte);
  }
  return count;
}

// Each coefficient in `mask` takes the next of `corrections`, from the top. If that bit is set, the
// coefficient moves away from zero by `step`.
HWY_INLINE void correct(int16_t* block, uint64_t mask, uint64_t corrections, int16_t step) {
#if STOKER_JPEG_VECTORS
  const hn::FixedTag<int16_t, 8> d;
  const auto steps = hn::Set(d, step);
  for (; mask != 0; mask >>= 32, block += 32) {
#pragma GCC unroll 4
    for (int first = 0; first < 32; first += 8) {
      const uint64_t byte = mask >> first & 255;
      const auto selectors = hn::BitCast(
          d, hn::Load(hn::RebindToUnsigned<decltype(d)>(), kByteTables.selectors[byte]));
      const auto bits = hn::And(selectors, hn::Set(d, static_cast<int16_t>(corrections >> 48)));
      const auto values = hn::Load(d, block + first);
      const auto signs = hn::ShiftRight<15>(values);
      const auto moves = hn::IfThenZeroElse(hn::Eq(bits, hn::Zero(d)), steps);
      hn::Store(hn::Add(values, hn::Sub(hn::Xor(moves, signs), signs)), d, block + first);
      corrections <<= __builtin_popcountll(byte);
    }
  }
#else
  for (; mask != 0; mask &= mask - 1, corrections <<= 1) {
    int16_t& value = block[__builtin_ctzll(mask)];
    if (corrections >> 63 != 0) value = static_cast<int16_t>(value + (value < 0 ? -step : step));
  }
#endif
}

// The two loops below take each look-up's bits from a load that began a symbol earlier, which keeps
// the load out of the chain from one symbol to the next.

template <bool kKeeps>
HWY_NOINLINE bool decode_first(const Scan& scan, const ScanTable& table, const uint8_t* data,
                               uint32_t end, ScanPoint& point, const BlockRun& run) {
  const size_t first = scan.first, last = scan.last, count = run.count;
  const int low_bit = scan.low_bit;
  uint32_t position = point.position;
  uint64_t next = bits_at(data, position);
  size_t i = static_cast<uint16_t>(point.state[0]);
  while (i < count) {
    int16_t* const block = kKeeps ? run.blocks + i * kBlockSize : nullptr;
    uint64_t mask = 0;
    size_t ended = 1;
    for (size_t k = first; k <= last; ++k) {
      const uint64_t bits = bits_at(data, position);
      Entry entry = table.entry(next);
      if (HWY_UNLIKELY(entry.run == Entry::kUnknown)) entry = table.search(bits);
      next = bits << entry.length;
      position += entry.length;
      if (k + entry.run <= last) {
        k += entry.run;
        mask |= uint64_t{1} << k;
        if constexpr (kKeeps) block[k] = static_cast<int16_t>(entry.value(bits) << low_bit);
      } else if (entry.run == Entry::kEndOfBand) {
        ended = entry.value(bits);
        break;
      } else if (entry.run == Entry::kSixteenZeros) {
        k += 15;
      } else {
        return false;
      }
    }
    if (position > end) return false;
    run.masks[i] |= mask;
    i += ended;
  }
  point = {position, {static_cast<int16_t>(i - count)}};
  return true;
}

HWY_INLINE uint64_t all_bits_at(const uint8_t* data, uint32_t position) {
  return bits_at(data, position) | data[position / 8 + 8] >> (8 - position % 8);
}

// A symbol's run counts only zeros. After the symbol comes one correction bit for each other
// coefficient that it passes, and the list of the zeros tells how many those are.
template <bool kKeeps>
HWY_NOINLINE bool refine(const Scan& scan, const ScanTable& table, const uint8_t* data,
                         uint32_t end, ScanPoint& point, const BlockRun& run) {
  constexpr size_t kLongestStep = 57 - kMaxCodeLength;
  const size_t first = scan.first, last = scan.last - first;
  const uint64_t band = (uint64_t{2} << last) - 1;
  const int low_bit = scan.low_bit;
  uint32_t position = point.position;
  size_t skipped = static_cast<uint16_t>(point.state[0]);
  for (size_t i = 0; i < run.count; ++i) {
    int16_t* const block = kKeeps ? run.blocks + i * kBlockSize : nullptr;
    const uint64_t known = run.masks[i] >> first & band;
    uint64_t corrections = 0;
    size_t corrected = 0;
    const auto take_corrections = [&](uint64_t bits) {
      if constexpr (kKeeps) corrections ^= (corrections << corrected ^ bits) >> corrected;
    };
    if (skipped > 0) {
      --skipped;
    } else {
      uint8_t zeros[kBlockSize + 8];
      const size_t zero_count = list_set_bits(known ^ band, zeros);
      uint64_t added = 0;
      uint64_t next = bits_at(data, position);
      for (size_t zero = 0;; ++zero) {
        const uint64_t bits = bits_at(data, position);
        Entry entry = table.entry(next);
        if (HWY_UNLIKELY(entry.run == Entry::kUnknown)) entry = table.search(bits);
        zero += entry.run;
        if (zero >= zero_count) {
          if (entry.run != Entry::kEndOfBand) return false;
          skipped = entry.value(bits) - 1;
          position += entry.length;
          break;
        }
        const size_t k = zeros[zero];
        const size_t step = k + (entry.length - zero - corrected);
        if (HWY_LIKELY(step <= kLongestStep)) {
          take_corrections(bits << entry.length);
          next = bits << step;
        } else {
          take_corrections(all_bits_at(data, position + entry.length));
          next = bits_at(data, position + step);
        }
        position += step;
        corrected = k - zero;
        const uint16_t value = entry.value(bits);  // 1, -1, or 0 after sixteen zeros
        added |= uint64_t{value & 1u} << k;
        if constexpr (kKeeps) block[first + k] = static_cast<int16_t>(value << low_bit);
        if (k == last) break;
      }
      run.masks[i] |= added << first;
    }
    take_corrections(all_bits_at(data, position));
    position += __builtin_popcountll(known) - corrected;
    if (position > end) return false;
    if constexpr (kKeeps) {
      correct(block, known << first, corrections, static_cast<int16_t>(1 << low_bit));
    }
  }
  point = {position, {static_cast<int16_t>(skipped)}};
  return true;
}

bool decode_ac_run(const Scan& scan, const ScanTable& table, const uint8_t* data, uint32_t end,
                   ScanPoint& point, const BlockRun& run) {
  const bool keeps = run.blocks != nullptr;
  const auto decode = scan.refines ? (keeps ? refine<true> : refine<false>)
                                   : (keeps ? decode_first<true> : decode_first<false>);
  return decode(scan, table, data, end, point, run);
}

}  // namespace
}  // namespace stoker::jpeg::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stoker::jpeg {

HWY_EXPORT(decode_ac_run);

bool decode_ac_run(const Scan& scan, const ScanTable& table, const uint8_t* data, uint32_t end,
                   ScanPoint& point, const BlockRun& run) {
  return HWY_DYNAMIC_DISPATCH(decode_ac_run)(scan, table, data, end, point, run);
}

}  // namespace stoker::jpeg
#endif
