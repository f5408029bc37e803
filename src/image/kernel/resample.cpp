#include "image/kernel/resample.h"

#include <algorithm>
#include <array>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "image/kernel/resample.cpp"
#include <hwy/foreach_target.h>

#include "image/kernel/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace stoker::HWY_NAMESPACE {
namespace {

#if STOKER_HAS_VECTORS

void pick(std::span<const PickedBlock> blocks, const uint8_t* row, uint8_t* result) {
  const BlockTag<uint8_t> half;
#pragma GCC unroll 2
  for (const PickedBlock& block : blocks) {
    const uint8_t* const source = row + block.source;
    const auto from_half = [&](size_t at) HWY_ATTR {
      return hn::TableLookupBytesOr0(hn::LoadU(half, source + at),
                                     hn::LoadU(half, block.shuffles + at));
    };
    hn::StoreU(hn::Or(from_half(0), from_half(kBlockBytes)), half, result + block.target);
  }
}

struct PairShuffles {
  // Each spreads two neighbouring pixels so that a channel's two values lie side by side.
  alignas(kBlockBytes) uint8_t first[kBlockBytes];
  uint8_t second[kBlockBytes];
  uint8_t compact[kBlockBytes];  // takes out the unused channels of two results
};

constexpr auto kPairShuffles = [] {
  std::array<PairShuffles, kMaxFixedChannels + 1> by_channels{};
  for (size_t channels = 1; channels < by_channels.size(); ++channels) {
    for (size_t i = 0; i < kBlockBytes; ++i) {
      const size_t place = i / 2 % 2 * channels + i / 4;
      const bool used = i % 2 == 0 && i / 4 < channels;
      PairShuffles& shuffles = by_channels[channels];
      shuffles.first[i] = used ? static_cast<uint8_t>(place) : kZeroByte;
      shuffles.second[i] = used ? static_cast<uint8_t>(place + 2 * channels) : kZeroByte;
      shuffles.compact[i] =
          static_cast<uint8_t>(i < 2 * channels ? i : (i + 8 - 2 * channels) & 15);
    }
  }
  return by_channels;
}();

// Each block of a vector works on a row of its own, so that they share their weights. kPairs is
// half the number of taps, or 0 for any number.
template <int kPairs>
void filter_in_pairs(const RowFilter<int16_t>& filter, const FixedRows& rows, size_t row) {
  const uint8_t* const upper = rows.sources[row];
  const uint8_t* const lower = rows.sources[row + kBlocks - 1];
  int16_t* const upper_result = rows.results[row];
  int16_t* const lower_result = rows.results[row + kBlocks - 1];
  const bool rounds = rows.rounds;
  const int pairs = kPairs > 0 ? kPairs : filter.taps / 2;
  const int channels = filter.channels;
  const Bytes first_pair = hn::LoadDup128(kU8, kPairShuffles[channels].first);
  const Bytes second_pair = hn::LoadDup128(kU8, kPairShuffles[channels].second);
  const Bytes compact = hn::LoadDup128(kU8, kPairShuffles[channels].compact);
  const int shift = kWeightBits - rows.fraction_bits;
  const Ints bias =
      hn::Set(kI32, (1 << ((rounds ? kWeightBits : shift) - 1)) - (128 << kWeightBits));
  const Shorts kept_bits = hn::Set(kI16, rounds ? -256 : -1);

  const auto pixel = [&](ptrdiff_t offset, const int16_t* weights) HWY_ATTR {
    Ints sum = bias;
#pragma GCC unroll 3
    for (int pair = 0; pair < pairs; pair += 2, offset += 4 * channels, weights += 4) {
      const Bytes bytes = load_blocks(upper + offset, lower + offset);
      const Shorts first = hn::BitCast(kI16, hn::TableLookupBytesOr0(bytes, first_pair));
      sum = hn::Add(sum, multiply_pairs(first, repeat_pair(weights)));
      if (pair + 1 == pairs) break;
      const Shorts second = hn::BitCast(kI16, hn::TableLookupBytesOr0(bytes, second_pair));
      sum = hn::Add(sum, multiply_pairs(second, repeat_pair(weights + 2)));
    }
    return hn::ShiftRightSame(sum, shift);
  };

  const int16_t* weights = filter.weights;
  const int32_t* const end = filter.offsets + filter.width;
  ptrdiff_t done = 0;
  for (const int32_t* offsets = filter.offsets; offsets < end; offsets += 2) {
    const Shorts both = hn::ReorderDemote2To(kI16, pixel(offsets[0], weights),
                                             pixel(offsets[1], weights + 2 * pairs));
    const Bytes compacted =
        hn::TableLookupBytes(hn::BitCast(kU8, hn::And(both, kept_bits)), compact);
    store_blocks<int16_t>(hn::BitCast(kI16, compacted), upper_result + done, lower_result + done);
    weights += 4 * pairs;
    done += 2 * channels;
  }
}

void filter_fixed(const RowFilter<int16_t>& filter, const FixedRows& rows) {
  constexpr std::array kByPairs = {filter_in_pairs<0>, filter_in_pairs<1>, filter_in_pairs<2>,
                                   filter_in_pairs<3>, filter_in_pairs<4>, filter_in_pairs<5>,
                                   filter_in_pairs<6>};
  const auto pairs = static_cast<size_t>(filter.taps / 2);
  for (size_t row = 0; row < rows.count; row += kBlocks) {
    kByPairs[pairs < kByPairs.size() ? pairs : 0](filter, rows, row);
  }
}

// weights[2i] * values[2i] + weights[2i + 1] * values[2i + 1], where the values are signed bytes.
// Highway has this only from version 1.0.5.
HWY_INLINE Shorts multiply_byte_pairs(Bytes weights, Bytes values) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
  return Shorts{_mm256_maddubs_epi16(weights.raw, values.raw)};
#elif HWY_ARCH_X86 && HWY_TARGET <= HWY_SSSE3
  return Shorts{_mm_maddubs_epi16(weights.raw, values.raw)};
#else
  const Shorts both = hn::BitCast(kI16, values);
  return hn::Add(hn::Mul(even_bytes(weights), hn::ShiftRight<8>(hn::ShiftLeft<8>(both))),
                 hn::Mul(odd_bytes(weights), hn::ShiftRight<8>(both)));
#endif
}

// Filters kVectors * kBlocks rows from `first` on.
template <size_t kPairs, size_t kVectors, bool kCompact = false>
void filter_two_pixels(const PairFilter filter, const FixedRows rows, size_t first) {
  const uint8_t* sources[kVectors * kBlocks];
  int16_t* results[kVectors * kBlocks];
#pragma GCC unroll 4
  for (size_t i = 0; i < kVectors * kBlocks; ++i) {
    sources[i] = rows.sources[first + i];
    results[i] = rows.results[first + i];
  }
  const Bytes to_signed = hn::Set(kU8, 0x80);
  const Shorts half = hn::Set(kI16, rows.rounds ? 128 : 0);
  const Shorts kept_bits = hn::Set(kI16, rows.rounds ? -256 : -1);
  const uint8_t* block = filter.blocks;
  const int32_t* offsets = filter.offsets;
  for (ptrdiff_t done = 0; done < 3 * filter.width; done += 6) {
    const ptrdiff_t offset = *offsets++;
    const Bytes shuffle = hn::LoadDup128(kU8, block);
    // An index beyond the block belongs to a weight of 0.
    const Bytes next_shuffle =
        hn::Min(hn::Add(shuffle, hn::Set(kU8, 6)), hn::Set(kU8, kBlockBytes - 1));
    Bytes weights[kPairs];
#pragma GCC unroll 3
    for (size_t pair = 0; pair < kPairs; ++pair) {
      weights[pair] = hn::LoadDup128(kU8, block + (pair + 1) * PairFilter::kBlock);
    }
    block += (kPairs + 1) * PairFilter::kBlock;
#pragma GCC unroll 2
    for (size_t upper = 0; upper < kVectors * kBlocks; upper += kBlocks) {
      const size_t lower = upper + kBlocks - 1;
      Shorts sum = half;
#pragma GCC unroll 3
      for (size_t pair = 0; pair < kPairs; ++pair) {
        const ptrdiff_t at = offset + (kCompact ? 0 : 6 * pair);
        const Bytes bytes =
            hn::Xor(load_blocks(sources[upper] + at, sources[lower] + at), to_signed);
        const Bytes values =
            hn::TableLookupBytes(bytes, kCompact && pair > 0 ? next_shuffle : shuffle);
        sum = hn::Add(sum, multiply_byte_pairs(weights[pair], values));
      }
      store_blocks<int16_t>(hn::And(sum, kept_bits), results[upper] + done, results[lower] + done);
    }
  }
}

void filter_pairs(const PairFilter& filter, const FixedRows& rows) {
  constexpr std::array kSingle = {filter_two_pixels<1, 1>, filter_two_pixels<2, 1>,
                                  filter_two_pixels<3, 1>};
  constexpr std::array kDouble = {filter_two_pixels<1, 2>, filter_two_pixels<2, 2>,
                                  filter_two_pixels<3, 2>};
  for (size_t row = 0; row < rows.count; row += 2 * kBlocks) {
    if (filter.is_compact && rows.count - row > kBlocks) {
      filter_two_pixels<2, 2, true>(filter, rows, row);
      continue;
    }
    const auto& by_pairs = rows.count - row > kBlocks ? kDouble : kSingle;
    by_pairs[static_cast<size_t>(filter.taps / 2 - 1)](filter, rows, row);
  }
}

// Saturates, and keeps the order.
HWY_INLINE Bytes to_signed_bytes(Shorts first, Shorts second) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
  return Bytes{_mm256_permute4x64_epi64(_mm256_packs_epi16(first.raw, second.raw), 0xd8)};
#else
  const hn::Half<Tag<int8_t> > half;
  return hn::BitCast(
      kU8, hn::Combine(Tag<int8_t>(), hn::DemoteTo(half, second), hn::DemoteTo(half, first)));
#endif
}

// `sum_at(i)` gives the weighted sum of the rows from element i on.
template <class Sum>
HWY_INLINE void store_sums(int fraction_bits, uint8_t* result, size_t count, Sum sum_at) {
  const Shorts to_units = hn::Set(kI16, static_cast<int16_t>(1 << (16 - fraction_bits)));
  const auto levels_at = [&](size_t i) HWY_ATTR {
    return hn::Xor(to_signed_bytes(hn::MulFixedPoint15(sum_at(i), to_units),
                                   hn::MulFixedPoint15(sum_at(i + kShorts), to_units)),
                   hn::Set(kU8, 0x80));
  };
  size_t i = 0;
  for (; i + kVectorBytes <= count; i += kVectorBytes) hn::StoreU(levels_at(i), kU8, result + i);
  if (i == count) return;
  uint8_t last[kVectorBytes];
  hn::StoreU(levels_at(i), kU8, last);
  std::memcpy(result + i, last, count - i);
}

template <int kTaps>
void combine_few(const int16_t* const* rows, const int16_t* weights, int fraction_bits,
                 uint8_t* result, size_t count) {
  const int16_t* sources[kTaps];
  Shorts factors[kTaps];
#pragma GCC unroll 10
  for (int tap = 0; tap < kTaps; ++tap) {
    sources[tap] = rows[tap];
    factors[tap] = hn::Set(kI16, weights[tap]);
  }
  store_sums(fraction_bits, result, count, [&](size_t i) HWY_ATTR {
    Shorts sum = hn::Zero(kI16);
#pragma GCC unroll 10
    for (int tap = 0; tap < kTaps; ++tap) {
      sum = hn::Add(sum, hn::MulFixedPoint15(hn::Load(kI16, sources[tap] + i), factors[tap]));
    }
    return sum;
  });
}

void combine_fixed(const int16_t* const* rows, const int16_t* weights, int taps, int fraction_bits,
                   uint8_t* result, size_t count) {
  constexpr std::array kFromTwoTaps = {combine_few<2>, combine_few<3>, combine_few<4>,
                                       combine_few<5>, combine_few<6>, combine_few<7>,
                                       combine_few<8>, combine_few<9>, combine_few<10>};
  if (const auto index = static_cast<size_t>(taps - 2); index < kFromTwoTaps.size()) {
    kFromTwoTaps[index](rows, weights, fraction_bits, result, count);
    return;
  }
  store_sums(fraction_bits, result, count, [&](size_t i) HWY_ATTR {
    Shorts sum = hn::Zero(kI16);
    for (int tap = 0; tap < taps; ++tap) {
      const Shorts row = hn::Load(kI16, rows[tap] + i);
      sum = hn::Add(sum, hn::MulFixedPoint15(row, hn::Set(kI16, weights[tap])));
    }
    return sum;
  });
}

// A sum of products with split weights.
struct ExactSum {
  Ints high = hn::Zero(kI32);
  Ints low = hn::Zero(kI32);

  HWY_INLINE void add(Shorts pairs, const int16_t* weights) {
    high = hn::Add(high, multiply_pairs(pairs, repeat_pair(weights)));
    low = hn::Add(low, multiply_pairs(pairs, repeat_pair(weights + 2)));
  }
  HWY_INLINE Ints total() const { return hn::Add(hn::ShiftLeft<kLowWeightBits>(high), low); }
};

// Laid out as filter_in_pairs() is.
template <int kPairs>
void filter_exactly_in_pairs(const RowFilter<int16_t>& filter, bool is_opencv,
                             const FixedRows& rows, size_t row) {
  const uint8_t* const upper = rows.sources[row];
  const uint8_t* const lower = rows.sources[row + kBlocks - 1];
  int16_t* const upper_result = rows.results[row];
  int16_t* const lower_result = rows.results[row + kBlocks - 1];
  const int pairs = kPairs > 0 ? kPairs : filter.taps / 2;
  const int channels = filter.channels;
  const Bytes first_pair = hn::LoadDup128(kU8, kPairShuffles[channels].first);
  const Bytes second_pair = hn::LoadDup128(kU8, kPairShuffles[channels].second);
  const Bytes compact = hn::LoadDup128(kU8, kPairShuffles[channels].compact);
  const int shift = is_opencv ? kOpenCvDroppedBits : kPillowWeightBits;
  const Ints half = hn::Set(kI32, is_opencv ? 0 : 1 << (shift - 1));
  const Shorts most = hn::Set(kI16, is_opencv ? INT16_MAX : 255);

  const auto pixel = [&](ptrdiff_t offset, const int16_t* weights) HWY_ATTR {
    ExactSum sum{.low = half};
#pragma GCC unroll 3
    for (int pair = 0; pair < pairs; pair += 2, offset += 4 * channels, weights += 8) {
      const Bytes bytes = load_blocks(upper + offset, lower + offset);
      sum.add(hn::BitCast(kI16, hn::TableLookupBytesOr0(bytes, first_pair)), weights);
      if (pair + 1 == pairs) break;
      sum.add(hn::BitCast(kI16, hn::TableLookupBytesOr0(bytes, second_pair)), weights + 4);
    }
    return hn::ShiftRightSame(sum.total(), shift);
  };

  const int16_t* weights = filter.weights;
  const int32_t* const end = filter.offsets + filter.width;
  ptrdiff_t done = 0;
  for (const int32_t* offsets = filter.offsets; offsets < end; offsets += 2) {
    const Shorts both = hn::ReorderDemote2To(kI16, pixel(offsets[0], weights),
                                             pixel(offsets[1], weights + 4 * pairs));
    const Bytes compacted =
        hn::TableLookupBytes(hn::BitCast(kU8, hn::Clamp(both, hn::Zero(kI16), most)), compact);
    store_blocks<int16_t>(hn::BitCast(kI16, compacted), upper_result + done, lower_result + done);
    weights += 8 * pairs;
    done += 2 * channels;
  }
}

void filter_exactly(const RowFilter<int16_t>& filter, Arithmetic arithmetic,
                    const FixedRows& rows) {
  constexpr std::array kByPairs = {filter_exactly_in_pairs<0>, filter_exactly_in_pairs<1>,
                                   filter_exactly_in_pairs<2>, filter_exactly_in_pairs<3>,
                                   filter_exactly_in_pairs<4>};
  const auto pairs = static_cast<size_t>(filter.taps / 2);
  for (size_t row = 0; row < rows.count; row += kBlocks) {
    kByPairs[pairs < kByPairs.size() ? pairs : 0](filter, arithmetic == Arithmetic::opencv, rows,
                                                  row);
  }
}

void copy_exactly(const uint8_t* row, int16_t* result, size_t count) {
  for (size_t i = 0; i < count; i += kShorts) hn::StoreU(load_widened(row + i), kI16, result + i);
}

// `levels_at(i)` gives a vector of results from element i on.
template <class Levels>
HWY_INLINE void store_levels(uint8_t* result, size_t count, Levels levels_at) {
  size_t i = 0;
  for (; i + kShorts <= count; i += kShorts) store_saturated(levels_at(i), result + i);
  if (i == count) return;
  uint8_t last[kShorts];
  store_saturated(levels_at(i), last);
  std::memcpy(result + i, last, count - i);
}

template <int kPairs>
void combine_exact_pairs(const int16_t* const* given_rows, const int16_t* given_weights, int pairs,
                         uint8_t* result, size_t count) {
  // Copies, since the compiler must otherwise assume that a store to `result` changes them.
  const int16_t* own_rows[2 * kPairs + 1];
  int16_t own_weights[4 * kPairs + 1];
  std::copy_n(given_rows, 2 * kPairs, own_rows);
  std::copy_n(given_weights, 4 * kPairs, own_weights);
  const int16_t* const* rows = kPairs > 0 ? own_rows : given_rows;
  const int16_t* weights = kPairs > 0 ? own_weights : given_weights;
  const Ints half = hn::Set(kI32, 1 << (kPillowWeightBits - 1));
  store_levels(result, count, [&](size_t i) HWY_ATTR {
    ExactSum first{.low = half};
    ExactSum second{.low = half};
#pragma GCC unroll 4
    for (ptrdiff_t pair = 0; pair < (kPairs > 0 ? kPairs : pairs); ++pair) {
      const Shorts upper = hn::Load(kI16, rows[2 * pair] + i);
      const Shorts lower = hn::Load(kI16, rows[2 * pair + 1] + i);
      first.add(hn::InterleaveLower(kI16, upper, lower), weights + 4 * pair);
      second.add(hn::InterleaveUpper(kI16, upper, lower), weights + 4 * pair);
    }
    return hn::ReorderDemote2To(kI16, hn::ShiftRight<kPillowWeightBits>(first.total()),
                                hn::ShiftRight<kPillowWeightBits>(second.total()));
  });
}

// `rows` has an even number of entries: for an odd count of taps, the last is repeated.
void combine_exactly(const int16_t* const* rows, const int16_t* weights, int taps,
                     Arithmetic arithmetic, uint8_t* result, size_t count) {
  const int16_t* const upper = rows[0];
  const int16_t* const lower = rows[1];
  if (arithmetic == Arithmetic::opencv) {
    const auto whole = [&](int tap) HWY_ATTR {
      return hn::Set(kI16,
                     static_cast<int16_t>((weights[tap] << kLowWeightBits) + weights[tap + 2]));
    };
    const Shorts first = whole(0);
    const Shorts second = whole(1);
    store_levels(result, count, [&](size_t i) HWY_ATTR {
      const Shorts sum = hn::Add(hn::MulHigh(hn::Load(kI16, upper + i), first),
                                 hn::MulHigh(hn::Load(kI16, lower + i), second));
      return hn::ShiftRight<2>(hn::Add(sum, hn::Set(kI16, 2)));
    });
  } else if (taps == 1) {
    store_levels(result, count, [&](size_t i) HWY_ATTR { return hn::Load(kI16, upper + i); });
  } else {
    constexpr std::array kByPairs = {combine_exact_pairs<0>, combine_exact_pairs<1>,
                                     combine_exact_pairs<2>, combine_exact_pairs<3>};
    const int pairs = (taps + 1) / 2;
    kByPairs[pairs < std::ssize(kByPairs) ? pairs : 0](rows, weights, pairs, result, count);
  }
}

void filter_floats(const RowFilter<float>& filter, const float* row, float* result) {
  const BlockTag<float> four;
  const int channels = filter.channels;
  const int taps = filter.taps;
  const float* weights = filter.weights;
  for (int x = 0; x < filter.width; ++x, weights += taps, result += channels) {
    for (int c = 0; c < channels; c += 4) {
      const float* source = row + filter.offsets[x] + c;
      auto sum = hn::Zero(four);
      for (int tap = 0; tap < filter.counts[x]; ++tap, source += channels) {
        sum = hn::MulAdd(hn::LoadU(four, source), hn::Set(four, weights[tap]), sum);
      }
      hn::StoreU(sum, four, result + c);
    }
  }
}

void combine_floats(const float* const* rows, const float* weights, int taps, float* result,
                    size_t count) {
  for (size_t i = 0; i < count; i += 2 * kFloats) {
    Floats first = hn::Zero(kF32);
    Floats second = hn::Zero(kF32);
    for (int tap = 0; tap < taps; ++tap) {
      const Floats weight = hn::Set(kF32, weights[tap]);
      first = hn::MulAdd(hn::LoadU(kF32, rows[tap] + i), weight, first);
      second = hn::MulAdd(hn::LoadU(kF32, rows[tap] + i + kFloats), weight, second);
    }
    hn::StoreU(first, kF32, result + i);
    hn::StoreU(second, kF32, result + i + kFloats);
  }
}

#endif

}  // namespace
}  // namespace stoker::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

STOKER_EXPORT_KERNELS(ResampleKernels, resample_kernels, pick, filter_fixed, filter_pairs,
                      combine_fixed, filter_exactly, copy_exactly, combine_exactly, filter_floats,
                      combine_floats)
