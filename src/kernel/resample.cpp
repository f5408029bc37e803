#include "kernel/resample.h"

#include <array>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernel/resample.cpp"
#include <hwy/foreach_target.h>

#include "kernel/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace stoker::HWY_NAMESPACE {
namespace {

#if STOKER_HAS_VECTORS

// Between the passes a value is held less 128, times 2^bits. With 8 bits, narrowing to 16 clamps it
// to the range of a byte for free; 7 leave room for a filter's overshoot.
constexpr int fraction_bits(bool rounds) { return rounds ? 8 : 7; }

// Spreads two neighbouring pixels so that each channel's two values lie side by side.
HWY_INLINE Bytes pair_shuffle(int channels, int first_pixel) {
  return shuffle_from([=](int i) {
    const int channel = i / 4;
    const int pixel = first_pixel + i / 2 % 2;
    return i % 2 == 0 && channel < channels ? pixel * channels + channel : kZeroByte;
  });
}

// Each block of a vector works on a row of its own, so that they share their weights. kPairs is
// half the number of taps, or 0 for any number.
template <int kPairs>
void filter_in_pairs(const RowFilter<int16_t>& filter, bool rounds, const uint8_t* upper,
                     const uint8_t* lower, int16_t* upper_result, int16_t* lower_result) {
  const int pairs = kPairs > 0 ? kPairs : filter.taps / 2;
  const int channels = filter.channels;
  const Bytes first_pair = pair_shuffle(channels, 0);
  const Bytes second_pair = pair_shuffle(channels, 2);
  const Bytes close_up =
      shuffle_from([=](int i) { return i < 2 * channels ? i : (i + 8 - 2 * channels) & 15; });
  const int shift = kWeightBits - fraction_bits(rounds);
  const Ints bias =
      hn::Set(kI32, (1 << ((rounds ? kWeightBits : shift) - 1)) - (128 << kWeightBits));
  const Shorts kept_bits = hn::Set(kI16, rounds ? -256 : -1);

  const auto pixel = [&](ptrdiff_t offset, const int16_t* weights) HWY_ATTR {
    Ints sum = bias;
#pragma GCC unroll 2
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
    const Bytes packed = hn::TableLookupBytes(hn::BitCast(kU8, hn::And(both, kept_bits)), close_up);
    store_blocks<int16_t>(hn::BitCast(kI16, packed), upper_result + done, lower_result + done);
    weights += 4 * pairs;
    done += 2 * channels;
  }
}

void filter_fixed(const RowFilter<int16_t>& filter, bool rounds, const uint8_t* const* rows,
                  int16_t* const* results) {
  constexpr std::array kByPairs = {filter_in_pairs<0>, filter_in_pairs<1>, filter_in_pairs<2>,
                                   filter_in_pairs<3>, filter_in_pairs<4>};
  const auto pairs = static_cast<size_t>(filter.taps / 2);
  for (size_t row = 0; row < 2; row += kBlocks) {
    kByPairs[pairs < kByPairs.size() ? pairs : 0](filter, rounds, rows[row], rows[1], results[row],
                                                  results[1]);
  }
}

// `sum_at(i)` gives the weighted sum of the rows from element i on.
template <class Sum>
HWY_INLINE void store_sums(bool rounds, uint8_t* result, size_t count, Sum sum_at) {
  const Shorts to_units = hn::Set(kI16, static_cast<int16_t>(1 << (16 - fraction_bits(rounds))));
  const Shorts middle = hn::Set(kI16, 128);
  const auto store = [&](size_t i, uint8_t* to) HWY_ATTR {
    store_saturated(hn::Add(hn::MulFixedPoint15(sum_at(i), to_units), middle), to);
  };
  size_t i = 0;
#pragma GCC unroll 2
  for (; i + kShorts <= count; i += kShorts) store(i, result + i);
  if (i == count) return;
  uint8_t last[kShorts];
  store(i, last);
  std::memcpy(result + i, last, count - i);
}

template <int kTaps>
void combine_few(const int16_t* const* rows, const int16_t* weights, bool rounds, uint8_t* result,
                 size_t count) {
  const int16_t* sources[kTaps];
  Shorts factors[kTaps];
  for (int tap = 0; tap < kTaps; ++tap) {
    sources[tap] = rows[tap];
    factors[tap] = hn::Set(kI16, weights[tap]);
  }
  store_sums(rounds, result, count, [&](size_t i) HWY_ATTR {
    Shorts sum = hn::Zero(kI16);
#pragma GCC unroll 6
    for (int tap = 0; tap < kTaps; ++tap) {
      sum = hn::Add(sum, hn::MulFixedPoint15(hn::Load(kI16, sources[tap] + i), factors[tap]));
    }
    return sum;
  });
}

void combine_fixed(const int16_t* const* rows, const int16_t* weights, int taps, bool rounds,
                   uint8_t* result, size_t count) {
  constexpr std::array kFromTwoTaps = {combine_few<2>, combine_few<3>, combine_few<4>,
                                       combine_few<5>, combine_few<6>};
  if (const auto index = static_cast<size_t>(taps - 2); index < kFromTwoTaps.size()) {
    kFromTwoTaps[index](rows, weights, rounds, result, count);
    return;
  }
  store_sums(rounds, result, count, [&](size_t i) HWY_ATTR {
    Shorts sum = hn::Zero(kI16);
    for (int tap = 0; tap < taps; ++tap) {
      const Shorts row = hn::Load(kI16, rows[tap] + i);
      sum = hn::Add(sum, hn::MulFixedPoint15(row, hn::Set(kI16, weights[tap])));
    }
    return sum;
  });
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

const ResampleKernels* resample_table() {
  static constexpr ResampleKernels kKernels = {filter_fixed, combine_fixed, filter_floats,
                                               combine_floats};
  return &kKernels;
}

#else
const ResampleKernels* resample_table() { return nullptr; }
#endif

}  // namespace
}  // namespace stoker::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stoker {

HWY_EXPORT(resample_table);
const ResampleKernels* resample_kernels() { return HWY_DYNAMIC_DISPATCH(resample_table)(); }

}  // namespace stoker
#endif
