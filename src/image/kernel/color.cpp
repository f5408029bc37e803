#include "image/kernel/color.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "image/kernel/color.cpp"
#include <hwy/foreach_target.h>

#include "image/kernel/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace stoker::HWY_NAMESPACE {
namespace {

#if STOKER_HAS_VECTORS

template <class V>
struct Rgb {
  V red;
  V green;
  V blue;

  // Written out, because GCC gives an implicit one no vector target, and NEON's then fails.
  HWY_INLINE Rgb() {}
  HWY_INLINE Rgb(V r, V g, V b) : red(r), green(g), blue(b) {}
};

HWY_INLINE Rgb<Bytes> load_rgb(const uint8_t* in) {
  Rgb<Bytes> pixels;
  hn::LoadInterleaved3(kU8, in, pixels.red, pixels.green, pixels.blue);
  return pixels;
}

template <class Change>
HWY_INLINE void map_rgb(const uint8_t* in, uint8_t* out, size_t pixels, Change change) {
  map_items<kVectorBytes, 3, 3>(
      in, out,
      pixels, [&](const uint8_t* from, uint8_t* to) HWY_ATTR __attribute__((always_inline)) {
        const Rgb<Bytes> result = change(load_rgb(from));
        hn::StoreInterleaved3(result.red, result.green, result.blue, kU8, to);
      });
}

HWY_INLINE Rgb<Shorts> even_pixels(const Rgb<Bytes>& pixels) {
  return {even_bytes(pixels.red), even_bytes(pixels.green), even_bytes(pixels.blue)};
}
HWY_INLINE Rgb<Shorts> odd_pixels(const Rgb<Bytes>& pixels) {
  return {odd_bytes(pixels.red), odd_bytes(pixels.green), odd_bytes(pixels.blue)};
}

// The same with 16 bits to work in. The results must lie from 0 to 255.
template <class Change>
HWY_INLINE void map_rgb_widened(const uint8_t* in, uint8_t* out, size_t pixels, Change change) {
  map_rgb(
      in, out, pixels, [&](const Rgb<Bytes>& bytes) HWY_ATTR __attribute__((always_inline)) {
        const Rgb<Shorts> even = change(even_pixels(bytes));
        const Rgb<Shorts> odd = change(odd_pixels(bytes));
        return Rgb<Bytes>{join_bytes(even.red, odd.red), join_bytes(even.green, odd.green),
                          join_bytes(even.blue, odd.blue)};
      });
}

// A 256-entry look-up by byte shuffles. One shuffle looks up 16 entries and gives zero for a
// negative index. So each group of 16 is stored XORed with the last, and the results telescope.
class ShuffledTable {
 public:
  explicit ShuffledTable(const uint8_t* table) {
    const BlockTag<uint8_t> block;
    for (size_t i = 0; i < kLevels; i += kBlockBytes) {
      const auto before =
          i % kHalf == 0 ? hn::Zero(block) : hn::LoadU(block, table + i - kBlockBytes);
      hn::Store(hn::Xor(hn::LoadU(block, table + i), before), block, differences_ + i);
    }
  }

  HWY_INLINE Bytes operator()(Bytes values) const {
    Bytes index = hn::And(values, hn::Set(kU8, kHalf - 1));
    const auto in_lower_half = hn::Eq(index, values);
    Bytes lower = hn::Zero(kU8);
    Bytes upper = hn::Zero(kU8);
#pragma GCC unroll 8
    for (size_t i = 0; i < kHalf; i += kBlockBytes) {
      // x86 ignores the bits between an index's sign and its lowest four.
      const Bytes lanes =
          HWY_ARCH_X86 && HWY_TARGET != HWY_EMU128 ? index : hn::And(index, hn::Set(kU8, 0x8f));
      lower = hn::Xor(lower, hn::TableLookupBytesOr0(hn::LoadDup128(kU8, differences_ + i), lanes));
      upper = hn::Xor(
          upper, hn::TableLookupBytesOr0(hn::LoadDup128(kU8, differences_ + kHalf + i), lanes));
      index = hn::Sub(index, hn::Set(kU8, kBlockBytes));
    }
    return hn::IfThenElse(in_lower_half, lower, upper);
  }

 private:
  static constexpr size_t kHalf = kLevels / 2;

  alignas(kBlockBytes) uint8_t differences_[kLevels];
};

void look_up(const uint8_t* table, const uint8_t* in, uint8_t* out, size_t count) {
  const ShuffledTable entries(table);
  map_items<kVectorBytes, 1, 1>(in, out, count, [&](const uint8_t* from, uint8_t* to) HWY_ATTR {
    hn::StoreU(entries(hn::LoadU(kU8, from)), kU8, to);
  });
}

void look_up_bits(BitTable table, const uint8_t* in, uint8_t* out, size_t count) {
  const Bytes threshold = hn::Set(kU8, table.threshold);
  const Bytes flipped = hn::Set(kU8, table.flipped);
  const Bytes kept = hn::Set(kU8, table.kept);
  map_items<kVectorBytes, 1, 1>(in, out, count, [=](const uint8_t* from, uint8_t* to) HWY_ATTR {
    const Bytes values = hn::LoadU(kU8, from);
    const Bytes flips = hn::IfThenElseZero(hn::Eq(hn::Max(values, threshold), values), flipped);
    hn::StoreU(hn::And(hn::Xor(values, flips), kept), kU8, to);
  });
}

void look_up_rgb(const uint8_t* tables, const uint8_t* in, uint8_t* out, size_t pixels) {
  const ShuffledTable reds(tables), greens(tables + kLevels), blues(tables + 2 * kLevels);
  map_rgb(in, out, pixels, [&](const Rgb<Bytes>& rgb) HWY_ATTR {
    return Rgb<Bytes>{reds(rgb.red), greens(rgb.green), blues(rgb.blue)};
  });
}

// The weights sum to 65536, so grey is green plus weighted differences, whose weights fit 16 bits.
HWY_INLINE Shorts gray_of(const Rgb<Shorts>& rgb) {
  static constexpr int16_t kWeights[2] = {kGrayRed, kGrayBlue};
  const Shorts red = hn::Sub(rgb.red, rgb.green);
  const Shorts blue = hn::Sub(rgb.blue, rgb.green);
  const auto weigh = [](Shorts pairs) HWY_ATTR {
    const Ints sum = multiply_pairs(pairs, repeat_pair(kWeights));
    return hn::ShiftRight<16>(hn::Add(sum, hn::Set(kI32, 32768)));
  };
  return hn::Add(rgb.green, hn::ReorderDemote2To(kI16, weigh(hn::InterleaveLower(kI16, red, blue)),
                                                 weigh(hn::InterleaveUpper(kI16, red, blue))));
}

HWY_INLINE Bytes gray_of(const Rgb<Bytes>& rgb) {
  return join_bytes(gray_of(even_pixels(rgb)), gray_of(odd_pixels(rgb)));
}

void saturate(const Saturate& saturate, const uint8_t* in, uint8_t* out, size_t pixels) {
  if (saturate.channels == 1) {
    map_items<kVectorBytes, 3, 1>(in, out, pixels, [](const uint8_t* from, uint8_t* to) HWY_ATTR {
      hn::StoreU(gray_of(load_rgb(from)), kU8, to);
    });
  } else if (saturate.factor == 0) {
    map_rgb(in, out, pixels, [](const Rgb<Bytes>& rgb) HWY_ATTR {
      const Bytes gray = gray_of(rgb);
      return Rgb<Bytes>{gray, gray, gray};
    });
  } else {
    const Blender blend(saturate.factor);
    map_rgb_widened(in, out, pixels, [&](const Rgb<Shorts>& rgb) HWY_ATTR {
      const Shorts gray = gray_of(rgb);
      return Rgb<Shorts>{blend(gray, rgb.red), blend(gray, rgb.green), blend(gray, rgb.blue)};
    });
  }
}

// How far each channel lies below the highest after the hue is rotated. The hue is kept multiplied
// by `spread`, the highest channel less the lowest, which makes it an integer and avoids a
// division. `sixths` is the rotation, from 0 to 6, in units of 1/4096. The results have kBits bits
// of fraction, at most 4.
template <int kBits>
HWY_INLINE Rgb<Shorts> depths_after_turn(const Rgb<Shorts>& rgb, Shorts high, Shorts whole_spread,
                                         Shorts sixths) {
  const Shorts twice = hn::Add(whole_spread, whole_spread);
  Shorts hue = hn::Add(hn::Add(twice, twice), hn::Sub(rgb.red, rgb.green));
  hue = hn::IfThenElse(hn::Eq(high, rgb.green), hn::Add(twice, hn::Sub(rgb.blue, rgb.red)), hue);
  hue = hn::IfThenElse(hn::Eq(high, rgb.red), hn::Sub(rgb.green, rgb.blue), hue);

  const Shorts spread = hn::ShiftLeft<kBits>(whole_spread);
  const Shorts two = hn::Add(spread, spread);
  const Shorts four = hn::Add(two, two);
  const Shorts six = hn::Add(four, two);
  // Subtracts a full turn unless the result would be negative, by an unsigned minimum.
  const auto wrapped = [six](Shorts phase) HWY_ATTR {
    return hn::BitCast(kI16,
                       hn::Min(hn::BitCast(kU16, phase), hn::BitCast(kU16, hn::Sub(phase, six))));
  };
  const Shorts turn = hn::MulFixedPoint15(hn::ShiftLeft<3>(spread), sixths);
  const Shorts blue = wrapped(hn::Add(hn::Add(hn::ShiftLeft<kBits>(hue), spread), turn));
  const auto depth = [&](Shorts phase) HWY_ATTR {
    const auto rest = hn::SaturatedSub(hn::BitCast(kU16, four), hn::BitCast(kU16, phase));
    return hn::Min(hn::Min(phase, hn::BitCast(kI16, rest)), spread);
  };
  return {depth(wrapped(hn::Add(blue, four))), depth(wrapped(hn::Add(blue, two))), depth(blue)};
}

HWY_INLINE Shorts highest(const Rgb<Shorts>& rgb) {
  return hn::Max(rgb.red, hn::Max(rgb.green, rgb.blue));
}
HWY_INLINE Shorts lowest(const Rgb<Shorts>& rgb) {
  return hn::Min(rgb.red, hn::Min(rgb.green, rgb.blue));
}

HWY_INLINE Shorts in_sixths(float turns) {
  return hn::Set(kI16, static_cast<int16_t>(std::lround((turns - std::floor(turns)) * 6 * 4096)));
}

void turn_hue(float turns, const uint8_t* in, uint8_t* out, size_t pixels) {
  const Shorts sixths = in_sixths(turns);
  map_rgb_widened(in, out, pixels, [=](const Rgb<Shorts>& rgb) HWY_ATTR {
    const Shorts high = highest(rgb);
    const Rgb<Shorts> depths = depths_after_turn<0>(rgb, high, hn::Sub(high, lowest(rgb)), sixths);
    return Rgb<Shorts>{hn::Sub(high, depths.red), hn::Sub(high, depths.green),
                       hn::Sub(high, depths.blue)};
  });
}

constexpr float kUnitGain = 8192;

// The new spread over the old, in units of 1 / kUnitGain. Only this needs floats.
HWY_INLINE Shorts spread_gain(Shorts high, Shorts spread, Floats saturation, Floats value) {
  const auto gain = [&](Ints highs, Ints spreads) HWY_ATTR {
    const Floats top = hn::ConvertTo(kF32, highs);
    const Floats width = hn::ConvertTo(kF32, spreads);
    const Floats product = hn::Mul(hn::Min(hn::Mul(width, saturation), top),
                                   hn::Min(hn::Mul(top, value), hn::Set(kF32, 255 * kUnitGain)));
    return hn::NearestInt(hn::Div(product, hn::Max(hn::Mul(width, top), hn::Set(kF32, 1))));
  };
  const Ints highs = hn::BitCast(kI32, high);
  const Ints spreads = hn::BitCast(kI32, spread);
  const Ints low_half = hn::Set(kI32, 0xffff);
  const Ints even = gain(hn::And(highs, low_half), hn::And(spreads, low_half));
  const Ints odd = gain(hn::ShiftRight<16>(highs), hn::ShiftRight<16>(spreads));
  return hn::BitCast(kI16, hn::Or(even, hn::ShiftLeft<16>(odd)));
}

// Levels have 5 bits of fraction here. Unless a factor is above 1, no pixel can reach a limit.
template <bool kMayReachLimits>
void scale_hsv_as(const Hsv& hsv, const uint8_t* in, uint8_t* out, size_t pixels) {
  const auto fixed = [](float factor) HWY_ATTR {
    return hn::Set(kI16, static_cast<int16_t>(std::lround(factor * kUnitGain)));
  };
  const Shorts sixths = in_sixths(hsv.turns);
  const Floats saturation = hn::Set(kF32, hsv.saturation);
  const Floats value = hn::Set(kF32, hsv.value * kUnitGain);
  const Shorts fixed_value = fixed(hsv.value);
  const Shorts full_gain = fixed(hsv.saturation * hsv.value);
  map_rgb_widened(
      in, out, pixels, [=](const Rgb<Shorts>& rgb) HWY_ATTR __attribute__((always_inline)) {
        const Shorts high = highest(rgb);
        const Shorts spread = hn::Sub(high, lowest(rgb));
        const Shorts new_high = hn::Min(hn::MulFixedPoint15(hn::ShiftLeft<7>(high), fixed_value),
                                        hn::Set(kI16, 255 << 5));
        const Shorts rounding_high = hn::Add(new_high, hn::Set(kI16, 16));
        if (hn::AllTrue(kI16, hn::Eq(spread, hn::Zero(kI16)))) {  // as in a detector's grey padding
          const Shorts gray = hn::ShiftRight<5>(rounding_high);
          return Rgb<Shorts>{gray, gray, gray};
        }
        const Shorts gain =
            kMayReachLimits ? spread_gain(high, spread, saturation, value) : full_gain;
        const Rgb<Shorts> depths = depths_after_turn<4>(rgb, high, spread, sixths);
        const auto channel = [&](Shorts depth) HWY_ATTR {
          const Shorts new_depth = hn::MulFixedPoint15(hn::ShiftLeft<3>(depth), gain);
          return hn::ShiftRight<5>(hn::Sub(rounding_high, new_depth));
        };
        return Rgb<Shorts>{channel(depths.red), channel(depths.green), channel(depths.blue)};
      });
}

void scale_hsv(const Hsv& hsv, const uint8_t* in, uint8_t* out, size_t pixels) {
  if (hsv.saturation > 1 || hsv.value > 1) return scale_hsv_as<true>(hsv, in, out, pixels);
  scale_hsv_as<false>(hsv, in, out, pixels);
}

// Three vectors hold a whole number of pixels, so each lane keeps to one channel.
void widen_range(const uint8_t* in, size_t pixels, uint8_t* low, uint8_t* high) {
  constexpr size_t kPeriod = 3 * kVectorBytes;
  Bytes lows[3] = {hn::Set(kU8, 255), hn::Set(kU8, 255), hn::Set(kU8, 255)};
  Bytes highs[3] = {hn::Zero(kU8), hn::Zero(kU8), hn::Zero(kU8)};
  const size_t count = 3 * pixels;
  size_t done = 0;
  for (; done + kPeriod <= count; done += kPeriod) {
#pragma GCC unroll 3
    for (size_t part = 0; part < 3; ++part) {
      const Bytes values = hn::LoadU(kU8, in + done + part * kVectorBytes);
      lows[part] = hn::Min(lows[part], values);
      highs[part] = hn::Max(highs[part], values);
    }
  }
  uint8_t low_lanes[kPeriod];
  uint8_t high_lanes[kPeriod];
#pragma GCC unroll 3
  for (size_t part = 0; part < 3; ++part) {
    hn::StoreU(lows[part], kU8, low_lanes + part * kVectorBytes);
    hn::StoreU(highs[part], kU8, high_lanes + part * kVectorBytes);
  }
  const auto widen = [&](const uint8_t* least, const uint8_t* most, size_t length) {
    for (size_t i = 0; i < length; ++i) {
      low[i % 3] = std::min(low[i % 3], least[i]);
      high[i % 3] = std::max(high[i % 3], most[i]);
    }
  };
  widen(low_lanes, high_lanes, kPeriod);
  widen(in + done, in + done, count - done);
}

using Sums = hn::Vec<Tag<uint64_t>>;

HWY_INLINE uint64_t total_of(Sums sums) {
  return hn::GetLane(hn::SumOfLanes(Tag<uint64_t>(), sums));
}

// The last vector is filled up with black.
template <class Visit>
HWY_INLINE void visit_rgb(const uint8_t* in, size_t pixels, Visit visit) {
  for (; pixels >= kVectorBytes; pixels -= kVectorBytes, in += 3 * kVectorBytes)
    visit(load_rgb(in));
  uint8_t last[3 * kVectorBytes] = {};
  std::memcpy(last, in, 3 * pixels);
  visit(load_rgb(last));
}

void sum_channels(const uint8_t* in, size_t pixels, uint64_t* sums) {
  const Sums zero = hn::Zero(Tag<uint64_t>());
  Rgb<Sums> lanes{zero, zero, zero};
  visit_rgb(in, pixels, [&](const Rgb<Bytes>& rgb) HWY_ATTR {
    lanes = {hn::Add(lanes.red, hn::SumsOf8(rgb.red)), hn::Add(lanes.green, hn::SumsOf8(rgb.green)),
             hn::Add(lanes.blue, hn::SumsOf8(rgb.blue))};
  });
  sums[0] += total_of(lanes.red);
  sums[1] += total_of(lanes.green);
  sums[2] += total_of(lanes.blue);
}

void sum_gray(const uint8_t* in, size_t pixels, uint64_t* sum) {
  Sums lanes = hn::Zero(Tag<uint64_t>());
  visit_rgb(in, pixels, [&](const Rgb<Bytes>& rgb) HWY_ATTR {
    lanes = hn::Add(lanes, hn::SumsOf8(gray_of(rgb)));
  });
  *sum += total_of(lanes);
}

#endif

}  // namespace
}  // namespace stoker::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

STOKER_EXPORT_KERNELS(ColorKernels, color_kernels, look_up, look_up_bits, look_up_rgb, saturate,
                      turn_hue, scale_hsv, widen_range, sum_channels, sum_gray)
