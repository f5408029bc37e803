// The vector inverse DCT. Each lane holds a different block, so undoing the zigzag order only
// renames vectors, and nothing is transposed between the two passes.
#include "image/codec/jpeg/idct.h"

#include <algorithm>
#include <array>

#include "image/codec/jpeg/block_math.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "image/codec/jpeg/idct.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "image/codec/jpeg/vector_ops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace stoker::jpeg::HWY_NAMESPACE {
namespace {

constexpr auto kNaturalPositions = [] {
  std::array<uint8_t, kBlockSize> positions = {};
  for (int i = 0; i < kBlockSize; ++i) positions[i] = static_cast<uint8_t>(natural_position(i));
  return positions;
}();

template <size_t kExtent>
HWY_INLINE void clear_blocks(Blocks blocks, size_t count) {
  const hwy::HWY_NAMESPACE::CappedTag<int16_t, 32> d;
  for (int16_t* const block : std::span(blocks, count)) {
#pragma GCC unroll 8
    for (size_t i = 0; i < kExtent; i += Lanes(d)) Store(Zero(d), d, block + i);
  }
}

#if STOKER_JPEG_VECTORS

constexpr size_t kBatch = kWords;
constexpr int kHalfBlock = kBlockSize / 2;

// One vector's worth of memory. Arrays of vectors themselves do not compile on every target.
struct alignas(2 * kWords) Slot {
  int16_t words[kWords];

  STOKER_JPEG_INLINE V16 load() const { return hn::Load(D16(), words); }
  STOKER_JPEG_INLINE void store(V16 value) { hn::Store(value, D16(), words); }
};

// Eight coefficients of one block in each 128 bits; those blocks are `spacing` apart.
template <class D>
STOKER_JPEG_INLINE hn::Vec<D> load_eights(D d, Blocks blocks, size_t first, size_t spacing) {
  if constexpr (hn::MaxLanes(D()) == 8) {
    return hn::Load(d, *blocks + first);
  } else {
    const hn::Half<D> half;
    const Blocks upper = blocks + spacing * hn::MaxLanes(D()) / 16;
    return hn::Combine(d, load_eights(half, upper, first, spacing),
                       load_eights(half, blocks, first, spacing));
  }
}

// Blocks are assigned to lanes so that the interleaving in store_row() leaves them in order.
template <int kSide>
STOKER_JPEG_INLINE V16 load_lane(Blocks blocks, size_t first, size_t lane) {
  constexpr size_t kTogether = 16 / kSide;
  const size_t block = lane / kTogether * kTogether * (kWords / 8) + lane % kTogether;
  return load_eights(D16(), blocks + block, first, kTogether);
}

// Finishes an 8 x 8 transposition for the four coefficients whose pairs are given.
STOKER_JPEG_INLINE void store_four(V16 a, V16 b, V16 c, V16 d, const uint8_t* positions,
                                   Slot* natural) {
  const V16 first_low = interleave<int32_t, false>(a, b);
  const V16 first_high = interleave<int32_t, false>(c, d);
  const V16 second_low = interleave<int32_t, true>(a, b);
  const V16 second_high = interleave<int32_t, true>(c, d);
  natural[positions[0]].store(interleave<int64_t, false>(first_low, first_high));
  natural[positions[1]].store(interleave<int64_t, true>(first_low, first_high));
  natural[positions[2]].store(interleave<int64_t, false>(second_low, second_high));
  natural[positions[3]].store(interleave<int64_t, true>(second_low, second_high));
}

// Writes one dequantised vector for each coefficient of one half of the zigzag order.
template <int kSide, int kFirst>
STOKER_JPEG_INLINE void gather(Blocks blocks, const int16_t* quantizer, Slot* natural) {
#pragma GCC unroll 4
  for (int first = kFirst; first < kFirst + kHalfBlock; first += 8) {
    const uint8_t* const positions = &kNaturalPositions[first];
    const V16 factors = hn::LoadDup128(D16(), quantizer + first);
    const V16 v0 = load_lane<kSide>(blocks, first, 0);
    const V16 v1 = load_lane<kSide>(blocks, first, 1);
    const V16 v2 = load_lane<kSide>(blocks, first, 2);
    const V16 v3 = load_lane<kSide>(blocks, first, 3);
    const V16 v4 = load_lane<kSide>(blocks, first, 4);
    const V16 v5 = load_lane<kSide>(blocks, first, 5);
    const V16 v6 = load_lane<kSide>(blocks, first, 6);
    const V16 v7 = load_lane<kSide>(blocks, first, 7);
    const V16 q0 = hn::Mul(v0, factors), q1 = hn::Mul(v1, factors);
    const V16 q2 = hn::Mul(v2, factors), q3 = hn::Mul(v3, factors);
    const V16 q4 = hn::Mul(v4, factors), q5 = hn::Mul(v5, factors);
    const V16 q6 = hn::Mul(v6, factors), q7 = hn::Mul(v7, factors);
    store_four(interleave<int16_t, false>(q0, q1), interleave<int16_t, false>(q2, q3),
               interleave<int16_t, false>(q4, q5), interleave<int16_t, false>(q6, q7), positions,
               natural);
    store_four(interleave<int16_t, true>(q0, q1), interleave<int16_t, true>(q2, q3),
               interleave<int16_t, true>(q4, q5), interleave<int16_t, true>(q6, q7), positions + 4,
               natural);
  }
}

// Frequencies are multiplied two at a time. A sparse block has only the first four, and two pairs.
template <bool kSparse>
constexpr int kPairs[4][2] = {{0, kSparse ? 2 : 4}, {1, 3}, {2, 6}, {5, 7}};

template <int kSide, bool kSparse, int kN, int kPair, int kSign = 1>
STOKER_JPEG_INLINE V32 weigh(V16 frequencies) {
  constexpr int kFirst = kSign * idct_weight(kSide, kN, kPairs<kSparse>[kPair][0]);
  constexpr int kSecond = kSign * idct_weight(kSide, kN, kPairs<kSparse>[kPair][1]);
  return weigh_pairs(frequencies, kFirst, kSecond);
}

// Samples kN and kSide - 1 - kN of one transform, from its pairs of frequencies.
template <int kSide, bool kSparse, int kN>
STOKER_JPEG_INLINE void transform(V16 p0, V16 p1, V16 p2, V16 p3, V32 rounding, V32& sample,
                                  V32& mirrored) {
  // A weight of 32768 fits in 16 bits only as its negative.
  V32 even = kSide == 2 ? hn::Sub(rounding, weigh<kSide, kSparse, kN, 0, -1>(p0))
                        : hn::Add(rounding, weigh<kSide, kSparse, kN, 0>(p0));
  V32 odd = weigh<kSide, kSparse, kN, 1>(p1);
  if constexpr (!kSparse) {
    odd = hn::Add(odd, weigh<kSide, kSparse, kN, 3>(p3));
    if constexpr (kN < kSide / 4) {
      even = hn::Add(even, weigh<kSide, kSparse, kN, 2>(p2));
    } else if constexpr (kSide > 2) {  // negated, to share the product with another sample
      even = hn::Sub(even, weigh<kSide, kSparse, kN, 2, -1>(p2));
    }
  }
  sample = hn::Add(even, odd);
  mirrored = hn::Sub(even, odd);
}

// The first pass's result, by half of the batch, row, and pair of columns.
template <int kSide>
using ColumnPairs = Slot[2][kSide][4];

template <bool kSparse, bool kUpper>
STOKER_JPEG_INLINE V16 frequencies_of(const Slot* column, int pair) {
  return interleave<int16_t, kUpper>(column[8 * kPairs<kSparse>[pair][0]].load(),
                                     column[8 * kPairs<kSparse>[pair][1]].load());
}

template <int kSide, bool kSparse, bool kUpper, int kN>
STOKER_JPEG_INLINE void transform_column(const Slot* column, V32& sample, V32& mirrored) {
  transform<kSide, kSparse, kN>(
      frequencies_of<kSparse, kUpper>(column, 0), frequencies_of<kSparse, kUpper>(column, 1),
      frequencies_of<kSparse, kUpper>(column, 2), frequencies_of<kSparse, kUpper>(column, 3),
      hn::Set(D32(), 1 << (column_shift(kSide) - 1)), sample, mirrored);
}

template <int kSide, bool kSparse, bool kUpper, int kN = 0>
STOKER_JPEG_INLINE void transform_column_pair(const Slot* natural, int pair,
                                              ColumnPairs<kSide>& pairs) {
  constexpr int kShift = column_shift(kSide);
  V32 a, a_mirrored, b, b_mirrored;
  transform_column<kSide, kSparse, kUpper, kN>(natural + kPairs<kSparse>[pair][0], a, a_mirrored);
  transform_column<kSide, kSparse, kUpper, kN>(natural + kPairs<kSparse>[pair][1], b, b_mirrored);
  pairs[kUpper][kN][pair].store(shift_into_pairs<kShift>(a, b));
  pairs[kUpper][kSide - 1 - kN][pair].store(shift_into_pairs<kShift>(a_mirrored, b_mirrored));
  if constexpr (kN + 1 < kSide / 2) {
    transform_column_pair<kSide, kSparse, kUpper, kN + 1>(natural, pair, pairs);
  }
}

// Samples kN and kN + 1 of a row as pairs, and the two that mirror them.
template <int kSide, bool kSparse, int kN>
STOKER_JPEG_INLINE void transform_row(const Slot* row, V16& samples, V16& mirrored) {
  constexpr int kShift = row_shift(kSide);
  const V32 rounding = hn::Set(D32(), 257 << (kShift - 1));  // 128.5
  const V16 p0 = row[0].load(), p1 = row[1].load();
  const V16 p2 = kSparse || kSide == 2 ? p0 : row[2].load(), p3 = kSparse ? p1 : row[3].load();
  V32 a, a_mirrored, b, b_mirrored;
  transform<kSide, kSparse, kN>(p0, p1, p2, p3, rounding, a, a_mirrored);
  if constexpr (kSide == 2) {
    samples = mirrored = shift_into_pairs<kShift>(a, a_mirrored);
  } else {
    transform<kSide, kSparse, kN + 1>(p0, p1, p2, p3, rounding, b, b_mirrored);
    samples = shift_into_pairs<kShift>(a, b);
    mirrored = shift_into_pairs<kShift>(b_mirrored, a_mirrored);
  }
}

STOKER_JPEG_INLINE void store_samples(V16 samples, uint8_t* line, size_t vector) {
  hn::StoreU(hn::BitCast(D8(), samples), D8(), line + vector * 2 * kWords);
}

template <int kSide, bool kSparse>
STOKER_JPEG_INLINE void store_row(const ColumnPairs<kSide>& pairs, int row, uint8_t* line) {
  if constexpr (kSide == 8) {
#pragma GCC unroll 2
    for (size_t half = 0; half < 2; ++half) {
      V16 s01, s23, s45, s67;
      transform_row<kSide, kSparse, 0>(pairs[half][row], s01, s67);
      transform_row<kSide, kSparse, 2>(pairs[half][row], s23, s45);
      const V8 s0145 = narrow_to_bytes(s01, s45), s2367 = narrow_to_bytes(s23, s67);
      const V16 left = interleave<int16_t, false>(s0145, s2367);
      const V16 right = interleave<int16_t, true>(s0145, s2367);
      store_samples(interleave<int32_t, false>(left, right), line, 2 * half);
      store_samples(interleave<int32_t, true>(left, right), line, 2 * half + 1);
    }
  } else {
    V16 lower_left, lower_right, upper_left, upper_right;
    transform_row<kSide, kSparse, 0>(pairs[0][row], lower_left, lower_right);
    transform_row<kSide, kSparse, 0>(pairs[1][row], upper_left, upper_right);
    const V8 left = narrow_to_bytes(lower_left, upper_left);
    if constexpr (kSide == 2) {
      hn::StoreU(left, D8(), line);
    } else {
      const V8 right = narrow_to_bytes(lower_right, upper_right);
      store_samples(interleave<int16_t, false>(left, right), line, 0);
      store_samples(interleave<int16_t, true>(left, right), line, 1);
    }
  }
}

using Magnitudes = hn::RebindToUnsigned<D16>;

STOKER_JPEG_INLINE hn::Vec<Magnitudes> column_sum(const Slot* column, size_t rows) {
  auto sum = hn::BitCast(Magnitudes(), hn::Abs(column->load()));
#pragma GCC unroll 8
  for (size_t k = 1; k < rows; ++k) {
    sum = hn::SaturatedAdd(sum, hn::BitCast(Magnitudes(), hn::Abs(column[8 * k].load())));
  }
  return sum;
}

template <int kSide, bool kSparse>
HWY_NOINLINE bool transform_gathered(const Slot* HWY_RESTRICT natural, uint8_t* HWY_RESTRICT lines,
                                     size_t line_stride) {
  constexpr int kFrequencies = kSparse ? 4 : 8;
  auto largest = hn::Zero(Magnitudes());
#pragma GCC unroll 8
  for (int column = 0; column < kFrequencies; ++column) {
    if (idct_weight(kSide, 0, column) == 0) continue;
    largest = hn::Max(largest, column_sum(natural + column, kFrequencies));
  }
  ColumnPairs<kSide> pairs;
  for (int pair = 0; pair < kFrequencies / 2; ++pair) {
    if (kSide == 2 && pair == 2) continue;  // columns 2 and 6 have no weight
    transform_column_pair<kSide, kSparse, false>(natural, pair, pairs);
    transform_column_pair<kSide, kSparse, true>(natural, pair, pairs);
  }
  for (int row = 0; row < kSide; ++row) {
    store_row<kSide, kSparse>(pairs, row, lines + row * line_stride);
  }
  return hn::AllFalse(Magnitudes(), hn::Gt(largest, hn::Set(Magnitudes(), kMaxColumnSum)));
}

STOKER_JPEG_INLINE bool has_second_halves(Blocks blocks) {
  V16 any = hn::Zero(D16());
#pragma GCC unroll 32
  for (size_t block = 0; block < kBatch; ++block) {
#pragma GCC unroll 4
    for (size_t i = kHalfBlock; i < kBlockSize; i += kWords)
      any = hn::Or(any, hn::Load(D16(), blocks[block] + i));
  }
  return !hn::AllTrue(D16(), hn::Eq(any, hn::Zero(D16())));
}

// Whether, in the first half of the zigzag order, only the first four rows and columns hold
// anything.
STOKER_JPEG_INLINE bool is_sparse(const Slot* natural) {
  V16 any = hn::Zero(D16());
#pragma GCC unroll 32
  for (int i = 0; i < kHalfBlock; ++i) {
    const int position = kNaturalPositions[i];
    if (position / 8 >= 4 || position % 8 >= 4) any = hn::Or(any, natural[position].load());
  }
  return hn::AllTrue(D16(), hn::Eq(any, hn::Zero(D16())));
}

template <int kSide>
STOKER_JPEG_INLINE bool transform_batch(Blocks blocks, const int16_t* quantizer, uint8_t* lines,
                                        size_t line_stride) {
  Slot natural[kBlockSize];
  const bool is_dense = has_second_halves(blocks);
  gather<kSide, 0>(blocks, quantizer, natural);
  if (is_dense) {
    gather<kSide, kHalfBlock>(blocks, quantizer, natural);
    clear_blocks<kBlockSize>(blocks, kBatch);
  } else {
    clear_blocks<kHalfBlock>(blocks, kBatch);
    if (is_sparse(natural)) return transform_gathered<kSide, true>(natural, lines, line_stride);
#pragma GCC unroll 32
    for (int i = kHalfBlock; i < kBlockSize; ++i)
      natural[kNaturalPositions[i]].store(hn::Zero(D16()));
  }
  return transform_gathered<kSide, false>(natural, lines, line_stride);
}

#else

constexpr size_t kBatch = 1;

template <int kSide>
bool transform_batch(Blocks blocks, const int16_t* quantizer, uint8_t* lines, size_t line_stride) {
  int16_t natural[kBlockSize];
  for (int i = 0; i < kBlockSize; ++i) {
    natural[kNaturalPositions[i]] = dequantize((*blocks)[i], quantizer[i]);
  }
  clear_blocks<kBlockSize>(blocks, 1);
  return inverse_dct<kSide>(natural, lines, static_cast<ptrdiff_t>(line_stride));
}

#endif

template <int kSide>
bool transform_all(Blocks blocks, size_t count, const int16_t* quantizer, uint8_t* lines,
                   size_t line_stride) {
  HWY_ALIGN_MAX int16_t aligned_quantizer[kBlockSize];
  std::copy_n(quantizer, kBlockSize, aligned_quantizer);
  bool in_range = true;
  for (size_t i = 0; i < count; i += kBatch) {
    in_range &=
        transform_batch<kSide>(blocks + i, aligned_quantizer, lines + i * kSide, line_stride);
  }
  return in_range;
}

bool inverse_dct_blocks(Blocks blocks, size_t count, const int16_t* quantizer, int side,
                        uint8_t* lines, size_t line_stride) {
  if (side == 8) return transform_all<8>(blocks, count, quantizer, lines, line_stride);
  if (side == 4) return transform_all<4>(blocks, count, quantizer, lines, line_stride);
  if (side == 2) return transform_all<2>(blocks, count, quantizer, lines, line_stride);
  bool in_range = true;
  for (size_t i = 0; i < count; ++i) {
    in_range &= block_mean(*blocks[i], quantizer[0], &lines[i]);
  }
  clear_blocks<kBlockSize>(blocks, count);
  return in_range;
}

}  // namespace
}  // namespace stoker::jpeg::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stoker::jpeg {

HWY_EXPORT(inverse_dct_blocks);

bool inverse_dct_blocks(Blocks blocks, size_t count, const int16_t* quantizer, int side,
                        uint8_t* lines, size_t line_stride) {
  return HWY_DYNAMIC_DISPATCH(inverse_dct_blocks)(blocks, count, quantizer, side, lines,
                                                  line_stride);
}

}  // namespace stoker::jpeg
#endif
