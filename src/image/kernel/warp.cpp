#include "image/kernel/warp.h"

#include <cmath>
#include <type_traits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "image/kernel/warp.cpp"
#include <hwy/foreach_target.h>

#include "image/kernel/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace stoker::HWY_NAMESPACE {
namespace {

#if STOKER_HAS_VECTORS

// Positions are in double precision, like the definition's: in single precision a few pixels of
// every image would fall on the wrong side of a hard border.
constexpr Tag<double> kF64;
using Doubles = hn::Vec<Tag<double>>;
constexpr int kDoubles = kVectorBytes / sizeof(double);

HWY_INLINE Doubles remainder_of(Doubles position, double period) {
  const Doubles length = hn::Set(kF64, period);
  return hn::NegMulAdd(hn::Floor(hn::Div(position, length)), length, position);
}

HWY_INLINE Doubles fold_back(Doubles position, double edge, double span) {
  const Doubles phase = remainder_of(hn::Sub(position, hn::Set(kF64, edge)), 2 * span);
  return hn::Add(hn::Min(phase, hn::Sub(hn::Set(kF64, 2 * span), phase)), hn::Set(kF64, edge));
}

HWY_INLINE Doubles wrap_as_scipy(Doubles position, int length) {
  if (length == 1) return position;
  const Doubles last = hn::Set(kF64, length - 1);
  const Doubles rest = remainder_of(hn::Abs(position), length - 1);
  const Doubles above = hn::IfThenElse(hn::Gt(position, last), rest, position);
  return hn::IfThenElse(hn::Lt(position, hn::Zero(kF64)), hn::Sub(last, rest), above);
}

HWY_INLINE Doubles repeat(Doubles position, int length, BorderMode mode) {
  if (mode == BorderMode::wrap) return remainder_of(position, length);
  if (mode == BorderMode::reflect) return fold_back(position, -0.5, length);
  return mode == BorderMode::mirror && length > 1 ? fold_back(position, 0, length - 1) : position;
}

HWY_INLINE auto within(Doubles position, int length, BorderMode mode) {
  const double beyond = mode == BorderMode::pillow_constant ? 0.5 : 0;
  const Doubles end = hn::Set(kF64, length - 1 + beyond);
  return hn::And(hn::Ge(position, hn::Set(kF64, -beyond)),
                 beyond > 0 ? hn::Lt(position, end) : hn::Le(position, end));
}

HWY_INLINE Doubles finite(Doubles position) {
  const Doubles limit = hn::Set(kF64, 0x1p29);
  const Doubles least = hn::Neg(limit);
  return hn::Min(hn::IfThenElse(hn::Gt(position, least), position, least), limit);
}

// kPlain is for affine maps with a border that clamping alone gives: the usual case.
template <bool kPlain, bool kNearest>
void locate_row(const Warp& warp, const WarpSource source, int y, const WarpRow row) {
  const auto& m = warp.to_source.m;
  const auto at_row_start = [&](int i) HWY_ATTR { return hn::Set(kF64, m[i][1] * y + m[i][2]); };
  const Doubles x_start = at_row_start(0), x_delta = hn::Set(kF64, m[0][0]);
  const Doubles y_start = at_row_start(1), y_delta = hn::Set(kF64, m[1][0]);
  const Doubles depth_start = at_row_start(2), depth_delta = hn::Set(kF64, m[2][0]);
  const int reach = warp_margin(warp.interpolation) / 2;
  const Doubles least = hn::Set(kF64, -reach);
  const Doubles most_x = hn::Set(kF64, source.size.width - 1 + reach);
  const Doubles most_y = hn::Set(kF64, source.size.height - 1 + reach);
  const Doubles half = hn::Set(kF64, 0.5);
  const BorderMode mode = warp.border.mode;
  const bool hard = mode == BorderMode::pillow_constant || mode == BorderMode::scipy_constant;
  const bool projects = !warp.to_source.is_affine();
  const hn::Rebind<int32_t, Tag<double>> integers;
  const hn::Rebind<float, Tag<double>> floats;

  Doubles columns = hn::Iota(kF64, 0);
  const int width = static_cast<int>(hwy::RoundUpTo(static_cast<size_t>(row.width), kFloats));
  for (int i = 0; i < width; i += kDoubles) {
    Doubles u = hn::MulAdd(columns, x_delta, x_start);
    Doubles v = hn::MulAdd(columns, y_delta, y_start);
    auto inside = hn::Eq(half, half);
    if constexpr (!kPlain) {
      if (row.added_x != nullptr) {
        u = finite(hn::Add(u, hn::PromoteTo(kF64, hn::LoadU(floats, row.added_x + i))));
        v = finite(hn::Add(v, hn::PromoteTo(kF64, hn::LoadU(floats, row.added_y + i))));
      }
      if (projects) {
        const Doubles depth = hn::MulAdd(columns, depth_delta, depth_start);
        u = finite(hn::Div(u, depth));
        v = finite(hn::Div(v, depth));
      }
      if (hard) {
        inside = hn::And(within(u, source.size.width, mode), within(v, source.size.height, mode));
      } else if (mode == BorderMode::scipy_wrap) {
        u = wrap_as_scipy(u, source.size.width);
        v = wrap_as_scipy(v, source.size.height);
      }
    }
    if constexpr (kNearest) {
      u = hn::Floor(hn::Add(u, half));
      v = hn::Floor(hn::Add(v, half));
    }
    if constexpr (!kPlain) {
      u = repeat(u, source.size.width, mode);
      v = repeat(v, source.size.height, mode);
    }
    u = hn::Clamp(u, least, most_x);
    v = hn::Clamp(v, least, most_y);
    if (!kPlain && hard) {
      u = hn::IfThenElseZero(inside, u);
      v = hn::IfThenElse(inside, v, hn::Set(kF64, source.fill_row));
    }
    const Doubles left = kNearest ? u : hn::Floor(u);
    const Doubles top = kNearest ? v : hn::Floor(v);
    const Doubles offset = hn::MulAdd(top, hn::Set(kF64, source.stride),
                                      hn::Mul(left, hn::Set(kF64, source.pixel_bytes)));
    hn::StoreU(hn::DemoteTo(integers, offset), integers, row.offsets + i);
    if constexpr (!kNearest) {
      hn::StoreU(hn::DemoteTo(floats, hn::Sub(u, left)), floats, row.across + i);
      hn::StoreU(hn::DemoteTo(floats, hn::Sub(v, top)), floats, row.down + i);
    }
    columns = hn::Add(columns, hn::Set(kF64, kDoubles));
  }
}

// One coordinate of a plain warp's positions, in fixed point: an interpolated value has no hard
// edge that the small error could cross.
class PlainAxis {
 public:
  static bool fits(const double* coefficients, int y, int width) {
    return std::fabs(coefficients[1] * y + coefficients[2]) < 0x1p29 &&
           std::fabs(coefficients[0]) * (width + 2 * kFloats) < 0x1p29;
  }

  HWY_INLINE PlainAxis(const double* coefficients, int y, int length) {
    auto position = static_cast<int64_t>((coefficients[1] * y + coefficients[2]) * kOne);
    const auto delta = static_cast<int64_t>(coefficients[0] * kOne);
    int32_t wholes[kFloats];
    int32_t fractions[kFloats];
    for (size_t i = 0; i < kFloats; ++i, position += delta) {
      wholes[i] = whole_of(position);
      fractions[i] = fraction_of(position);
    }
    wholes_ = hn::LoadU(kI32, wholes);
    fractions_ = hn::LoadU(kI32, fractions);
    const auto stride = static_cast<int64_t>(coefficients[0] * kFloats * kOne);
    whole_delta_ = hn::Set(kI32, whole_of(stride));
    fraction_delta_ = hn::Set(kI32, fraction_of(stride));
    most_ = hn::Set(kI32, length - 2 + kMargin);
  }

  // Beyond the clamp both neighbours are equal border pixels, so the fraction does not matter.
  HWY_INLINE Ints next(float* fractions) {
    const Ints wholes = hn::Clamp(wholes_, hn::Set(kI32, -kMargin), most_);
    hn::StoreU(hn::Mul(hn::ConvertTo(kF32, fractions_), hn::Set(kF32, 1.0F / kOne)), kF32,
               fractions);
    fractions_ = hn::Add(fractions_, fraction_delta_);
    wholes_ = hn::Add(hn::Add(wholes_, whole_delta_), hn::ShiftRight<kBits>(fractions_));
    fractions_ = hn::And(fractions_, hn::Set(kI32, kOne - 1));
    return wholes;
  }

 private:
  static constexpr int kBits = 30;
  static constexpr int32_t kOne = 1 << kBits;
  static constexpr int kMargin = warp_margin(Interpolation::bilinear);

  static int32_t whole_of(int64_t fixed) { return static_cast<int32_t>(fixed >> kBits); }
  static int32_t fraction_of(int64_t fixed) { return static_cast<int32_t>(fixed & (kOne - 1)); }

  Ints wholes_, fractions_, whole_delta_, fraction_delta_, most_;
};

bool locate_bilinear_row(const Warp& warp, const WarpSource& source, int y, const WarpRow row) {
  const auto& m = warp.to_source.m;
  if (!PlainAxis::fits(m[0], y, row.width) || !PlainAxis::fits(m[1], y, row.width)) return false;
  PlainAxis across(m[0], y, source.size.width);
  PlainAxis down(m[1], y, source.size.height);
  const Ints pixel_bytes = hn::Set(kI32, source.pixel_bytes);
  const Ints stride = hn::Set(kI32, source.stride);
  for (int i = 0; i < row.width; i += static_cast<int>(kFloats)) {
    const Ints offsets = hn::Add(hn::Mul(across.next(row.across + i), pixel_bytes),
                                 hn::Mul(down.next(row.down + i), stride));
    hn::StoreU(offsets, kI32, row.offsets + i);
  }
  return true;
}

void locate(const Warp& warp, const WarpSource& source, int y, const WarpRow& row) {
  const bool plain = warp.to_source.is_affine() && warp.border.mode <= BorderMode::nearest &&
                     row.added_x == nullptr;
  const bool is_bilinear = warp.interpolation == Interpolation::bilinear;
  if (plain && is_bilinear && locate_bilinear_row(warp, source, y, row)) return;
  if (warp.interpolation == Interpolation::nearest) {
    (plain ? locate_row<true, true> : locate_row<false, true>)(warp, source, y, row);
  } else {
    (plain ? locate_row<true, false> : locate_row<false, false>)(warp, source, y, row);
  }
}

// These work on four channels of one pixel.
constexpr BlockTag<float> kFour;
using Channels = hn::Vec<BlockTag<float>>;

template <class T>
HWY_INLINE Channels load_channels(const std::byte* pixel) {
  if constexpr (std::is_same_v<T, float>) {
    return hn::LoadU(kFour, reinterpret_cast<const float*>(pixel));
  } else {
    const auto bytes = hn::LoadU(hn::Full32<uint8_t>(), reinterpret_cast<const uint8_t*>(pixel));
    return hn::ConvertTo(kFour, hn::PromoteTo(BlockTag<int32_t>(), bytes));
  }
}

HWY_INLINE Channels linear(Channels from, Channels to, Channels share) {
  return hn::MulAdd(hn::Sub(to, from), share, from);
}

// The weights of the four pixels around a position, one to a lane.
HWY_INLINE Channels cubic_weights(float share) {
  static_assert(kWarpCubicSlope == -1);
  HWY_ALIGN static constexpr float kCoefficients[4][4] = {
      {-1, 1, -1, 1}, {2, -2, 1, -1}, {-1, 0, 1, 0}, {0, 1, 0, 0}};
  const Channels t = hn::Set(kFour, share);
  Channels weights = hn::Load(kFour, kCoefficients[0]);
#pragma GCC unroll 3
  for (int power = 1; power < 4; ++power) {
    weights = hn::MulAdd(weights, t, hn::Load(kFour, kCoefficients[power]));
  }
  return weights;
}

template <class Read>
HWY_INLINE Channels sum_of_four(Channels weights, Read read) {
  Channels sum = hn::Mul(read(-1), hn::Broadcast<0>(weights));
  sum = hn::MulAdd(read(0), hn::Broadcast<1>(weights), sum);
  sum = hn::MulAdd(read(1), hn::Broadcast<2>(weights), sum);
  return hn::MulAdd(read(2), hn::Broadcast<3>(weights), sum);
}

template <class T, bool kCubic>
void sample_channels(const WarpSource source, const WarpRow row, float* result) {
  const ptrdiff_t right = source.pixel_bytes;
  const ptrdiff_t below = source.stride;
  for (int i = 0; i < row.width; ++i, result += source.channels) {
    const std::byte* pixel = source.origin + row.offsets[i];
    for (int c = 0; c < source.channels; c += 4, pixel += 4 * sizeof(T)) {
      const auto at = [&](int x, int y)
                          HWY_ATTR { return load_channels<T>(pixel + x * right + y * below); };
      Channels value;
      if constexpr (kCubic) {
        const Channels across = cubic_weights(row.across[i]);
        value = sum_of_four(cubic_weights(row.down[i]), [&](int y) HWY_ATTR {
          return sum_of_four(across, [&](int x) HWY_ATTR { return at(x, y); });
        });
      } else {
        const Channels across = hn::Set(kFour, row.across[i]);
        value = linear(linear(at(0, 0), at(1, 0), across), linear(at(0, 1), at(1, 1), across),
                       hn::Set(kFour, row.down[i]));
      }
      hn::StoreU(value, kFour, result + c);
    }
  }
}

// The 8 bytes at each of a vector's offsets, which hold two RGB pixels. Each block of `low` gets
// those of its first two lanes, and `high` those of the others.
struct PixelPairs {
  Bytes low;
  Bytes high;

  HWY_INLINE PixelPairs(const std::byte* origin, const int32_t* offsets)
      : low(gather(origin, offsets)), high(gather(origin, offsets + 2)) {}

  static HWY_INLINE Bytes gather(const std::byte* origin, const int32_t* offsets) {
    const auto two = [origin](const int32_t* at) HWY_ATTR {
      const auto* bytes = reinterpret_cast<const uint8_t*>(origin);
      const hn::Full64<uint8_t> half;
      return hn::Combine(BlockTag<uint8_t>(), hn::LoadU(half, bytes + at[1]),
                         hn::LoadU(half, bytes + at[0]));
    };
#if HWY_MAX_BYTES > 16
    return hn::Combine(kU8, two(offsets + 4), two(offsets));
#else
    return two(offsets);
#endif
  }
};

// Interpolates between the pixels of each pair, giving a vector for each channel.
class AcrossPairs {
 public:
  AcrossPairs()
      : red_green_(shuffle_from([](int i) { return i % 2 != 0 ? kZeroByte : place(i, i / 8); })),
        blue_(shuffle_from([](int i) { return i % 2 != 0 ? kZeroByte : place(i, 2); })) {}

  // `weights` holds the two weights of each lane.
  HWY_INLINE void operator()(const PixelPairs& pairs, Shorts weights, Ints* rgb) const {
    const Tag<uint64_t> halves;
    const auto pick = [halves](Bytes bytes, Bytes shuffle) HWY_ATTR {
      return hn::BitCast(halves, hn::TableLookupBytesOr0(bytes, shuffle));
    };
    const auto low = pick(pairs.low, red_green_);
    const auto high = pick(pairs.high, red_green_);
    const auto blue = hn::OddEven(pick(pairs.high, blue_), pick(pairs.low, blue_));
    rgb[0] = multiply_pairs(hn::BitCast(kI16, hn::InterleaveLower(halves, low, high)), weights);
    rgb[1] = multiply_pairs(hn::BitCast(kI16, hn::InterleaveUpper(halves, low, high)), weights);
    rgb[2] = multiply_pairs(hn::BitCast(kI16, blue), weights);
  }

 private:
  static constexpr int place(int i, int channel) { return i / 4 % 2 * 8 + i / 2 % 2 * 3 + channel; }

  Bytes red_green_;
  Bytes blue_;
};

// A float result would show the rounding of the byte kernel's weights, so this one takes the sum of
// the two rows in floats.
void sample_rgb_to_floats(const WarpSource source, const WarpRow row, float* result) {
  constexpr int kShareBits = 14;
  const AcrossPairs across;
  const Floats unit = hn::Set(kF32, 1 << kShareBits);
  const Floats to_levels = hn::Set(kF32, 1.0F / (1 << kShareBits));
  for (int i = 0; i < row.width; i += static_cast<int>(kFloats)) {
    // Adding 2^23 leaves the rounded value in the lowest bits.
    const Floats shifted =
        hn::MulAdd(hn::LoadU(kF32, row.across + i), unit, hn::Set(kF32, 0x1p23F));
    const Ints share = hn::And(hn::BitCast(kI32, shifted), hn::Set(kI32, 0xffff));
    const Shorts weights = hn::BitCast(
        kI16, hn::Or(hn::ShiftLeft<16>(share), hn::Sub(hn::Set(kI32, 1 << kShareBits), share)));
    Ints upper[3];
    Ints lower[3];
    across(PixelPairs(source.origin, row.offsets + i), weights, upper);
    across(PixelPairs(source.origin + source.stride, row.offsets + i), weights, lower);
    const Floats down = hn::Mul(hn::LoadU(kF32, row.down + i), to_levels);
    const Floats up = hn::Sub(to_levels, down);
    const auto channel = [&](int c) HWY_ATTR {
      return hn::MulAdd(hn::ConvertTo(kF32, lower[c]), down,
                        hn::Mul(hn::ConvertTo(kF32, upper[c]), up));
    };
    hn::StoreInterleaved3(channel(0), channel(1), channel(2), kF32, result + 3 * i);
  }
}

// The kernels that give 8-bit RGB make one pixel at a time in each block of a vector, with a
// channel in each lane. The first block has four pixels of the row, and the second the next four.

// Widens this pixel of a block and the next, so that each channel's two values lie side by side.
HWY_INLINE Bytes pair_shuffle(int pixel) {
  return shuffle_from([pixel](int i) {
    return i % 2 != 0 || i >= 12 ? kZeroByte : 3 * (pixel + i / 2 % 2) + i / 4;
  });
}

HWY_INLINE Ints weigh_pair(Bytes pixels, Bytes shuffle, Ints weights) {
  return multiply_pairs(hn::BitCast(kI16, hn::TableLookupBytesOr0(pixels, shuffle)),
                        hn::BitCast(kI16, weights));
}

// Rounds a number below 2^22. Adding 1.5 * 2^23 leaves it in the float's lowest bits, and is
// quicker than a conversion that must handle any number.
HWY_INLINE Ints nearest(Floats values) {
  const Floats shifter = hn::Set(kF32, 0x1.8p23F);
  return hn::Sub(hn::BitCast(kI32, hn::Add(values, shifter)), hn::BitCast(kI32, shifter));
}

// Two 16-bit numbers in each lane.
HWY_INLINE Ints pair_up(Ints low, Ints high) {
  return hn::Or(hn::And(low, hn::Set(kI32, 0xffff)), hn::ShiftLeft<16>(high));
}

// Narrows to bytes. Each block of the result has that block of `low`, and then that of `high`.
HWY_INLINE Bytes saturate_blocks(Shorts low, Shorts high) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
  return Bytes{_mm256_packus_epi16(low.raw, high.raw)};
#else
  const hn::Half<Tag<uint8_t>> half;
  return hn::Combine(kU8, hn::DemoteTo(half, high), hn::DemoteTo(half, low));
#endif
}

HWY_INLINE void store_rgb(Ints first, Ints second, Ints third, Ints fourth, Bytes compact,
                          uint8_t* result) {
  const Bytes pixels = saturate_blocks(hn::ReorderDemote2To(kI16, first, second),
                                       hn::ReorderDemote2To(kI16, third, fourth));
  store_blocks<uint8_t>(hn::TableLookupBytes(pixels, compact), result, result + 12);
}

HWY_INLINE Bytes compacting_shuffle() {
  return shuffle_from([](int i) { return (i / 3 * 4 + i % 3) & 15; });
}

// Bilinear weights add up to this. It is negative because 32768 does not fit in 16 bits.
constexpr int kBilinearBits = 15;
constexpr int kBilinearTotal = -(1 << kBilinearBits);

void sample_rgb(const WarpSource& source, const WarpRow& given_row, uint8_t* result) {
  const WarpRow row = given_row;
  const Bytes compact = compacting_shuffle();
  const Bytes pair = pair_shuffle(0);
  const auto* const upper = reinterpret_cast<const uint8_t*>(source.origin);
  const uint8_t* const lower = upper + source.stride;
  for (int i = 0; i < row.width; i += static_cast<int>(kFloats)) {
    const Floats total = hn::Set(kF32, kBilinearTotal);
    const Floats across = hn::Mul(hn::LoadU(kF32, row.across + i), total);
    const Floats down = hn::LoadU(kF32, row.down + i);
    const Ints bottom = nearest(hn::Mul(down, total));
    const Ints bottom_right = nearest(hn::Mul(across, down));
    const Ints top_right = hn::Sub(nearest(across), bottom_right);
    const Ints top_left = hn::Sub(hn::Sub(hn::Set(kI32, kBilinearTotal), bottom), top_right);
    const Ints above = pair_up(top_left, top_right);
    const Ints below = pair_up(hn::Sub(bottom, bottom_right), bottom_right);
    const auto pixel = [&](int lane, Ints own_above, Ints own_below) HWY_ATTR {
      const ptrdiff_t own = row.offsets[i + lane];
      const ptrdiff_t other = row.offsets[i + lane + 4 * (kBlocks - 1)];
      const Ints sum =
          hn::Add(weigh_pair(load_blocks(upper + own, upper + other), pair, own_above),
                  weigh_pair(load_blocks(lower + own, lower + other), pair, own_below));
      return hn::ShiftRight<kBilinearBits>(hn::Sub(hn::Set(kI32, -kBilinearTotal / 2), sum));
    };
    store_rgb(pixel(0, hn::Broadcast<0>(above), hn::Broadcast<0>(below)),
              pixel(1, hn::Broadcast<1>(above), hn::Broadcast<1>(below)),
              pixel(2, hn::Broadcast<2>(above), hn::Broadcast<2>(below)),
              pixel(3, hn::Broadcast<3>(above), hn::Broadcast<3>(below)), compact, result + 3 * i);
  }
}

// The weights of the four pixels around each of a vector's positions.
struct CubicWeights {
  Floats before;
  Floats first;
  Floats second;
  Floats after;

  HWY_INLINE CubicWeights(Floats t, float total) {
    static_assert(kWarpCubicSlope == -1);
    const Floats all = hn::Set(kF32, total);
    const Floats scaled = hn::Mul(t, all);
    const Floats rest = hn::Sub(hn::Set(kF32, 1), t);
    const Floats bump = hn::Neg(hn::Mul(scaled, rest));
    before = hn::Mul(bump, rest);
    after = hn::Mul(bump, t);
    second = hn::Sub(scaled, after);
    first = hn::Sub(hn::Sub(all, scaled), before);
  }
};

// Rows are filtered in fixed point, and their sum is taken in floats.
void sample_rgb_cubic(const WarpSource& source, const WarpRow& given_row, uint8_t* result) {
  constexpr int kShareBits = 14;
  const Bytes left_pair = pair_shuffle(0);
  const Bytes right_pair = pair_shuffle(2);
  const Bytes compact = compacting_shuffle();
  const WarpRow row = given_row;
  const ptrdiff_t stride = source.stride;
  const uint8_t* const corner = reinterpret_cast<const uint8_t*>(source.origin) - stride - 3;

  for (int i = 0; i < row.width; i += static_cast<int>(kFloats)) {
    // The weights keep their exact sum, so that a flat area keeps its value.
    const Floats shares = hn::LoadU(kF32, row.across + i);
    const CubicWeights across(shares, 1 << kShareBits);
    const Ints before = nearest(across.before);
    const Ints second = nearest(across.second);
    const Ints after = nearest(across.after);
    const Ints first =
        hn::Sub(hn::Set(kI32, 1 << kShareBits), hn::Add(hn::Add(before, second), after));
    const Ints left = pair_up(before, first);
    const Ints right = pair_up(second, after);
    const CubicWeights down(hn::LoadU(kF32, row.down + i), 1.0F / (1 << kShareBits));

    const auto pixel = [&]<int kLane>() HWY_ATTR __attribute__((always_inline)) {
      const uint8_t* const own = corner + row.offsets[i + kLane];
      const uint8_t* const other = corner + row.offsets[i + kLane + 4 * (kBlocks - 1)];
      const Ints left_weights = hn::Broadcast<kLane>(left);
      const Ints right_weights = hn::Broadcast<kLane>(right);
      const auto add_row = [&](int y, Floats weights, Floats sum) HWY_ATTR
          __attribute__((always_inline)) {
        const Bytes bytes = load_blocks(own + y * stride, other + y * stride);
        const Ints line = hn::Add(weigh_pair(bytes, left_pair, left_weights),
                                  weigh_pair(bytes, right_pair, right_weights));
        return hn::MulAdd(hn::ConvertTo(kF32, line), hn::Broadcast<kLane>(weights), sum);
      };
      // The small first term sends ties upwards.
      const Floats sum = add_row(1, down.first, add_row(0, down.before, hn::Set(kF32, 0x1p-15F)));
      return nearest(add_row(3, down.after, add_row(2, down.second, sum)));
    };
    store_rgb(pixel.template operator()<0>(), pixel.template operator()<1>(),
              pixel.template operator()<2>(), pixel.template operator()<3>(), compact,
              result + 3 * i);
  }
}

void sample(Interpolation interpolation, DType dtype, const WarpSource& source, const WarpRow& row,
            float* result) {
  const bool cubic = interpolation == Interpolation::bicubic;
  if (dtype != DType::uint8) {
    (cubic ? sample_channels<float, true> : sample_channels<float, false>)(source, row, result);
  } else if (cubic || source.channels != 3) {
    (cubic ? sample_channels<uint8_t, true> : sample_channels<uint8_t, false>)(source, row, result);
  } else {
    sample_rgb_to_floats(source, row, result);
  }
}

#endif

}  // namespace
}  // namespace stoker::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

STOKER_EXPORT_KERNELS(WarpKernels, warp_kernels, locate, sample, sample_rgb, sample_rgb_cubic)
