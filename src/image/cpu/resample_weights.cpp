#include "image/cpu/resample_weights.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "image/cpu/scratch.h"

namespace stoker {
namespace {

// The arguments are copies so that the compiler can take what depends on them out of the loop.
[[gnu::always_inline]] inline void weigh_each(const Resample resample, const ResampleAxis axis,
                                              int length, AxisWeights& axis_weights) {
  const int padded = static_cast<int>(axis_weights.firsts.size());
  const int room = axis_weights.taps;
  int32_t* const firsts = axis_weights.firsts.data();
  int32_t* const counts = axis_weights.counts.data();
  float* weights = axis_weights.real.data();
  for (int i = 0; i < padded; ++i, weights += room) {
    const Taps window(resample, axis, std::min(i, length - 1));
    firsts[i] = window.first();
    counts[i] = window.count();
    float total = 0;
    for (int tap = 0; tap < window.count(); ++tap) total += weights[tap] = window.weight(tap);
    const float scale = 1 / total;
    for (int tap = 0; tap < window.count(); ++tap) weights[tap] *= scale;
  }
}

// The index is the distance from the first pixel's taps to the second's, plus kMaxDistance.
constexpr auto kShufflesByDistance = [] {
  std::array<std::array<uint8_t, PairFilter::kBlock>, 2 * PairFilter::kMaxDistance + 1> shuffles{};
  for (int distance = -PairFilter::kMaxDistance; auto& shuffle : shuffles) {
    for (int i = 0; i < 12; ++i) {
      const int first_tap = std::max(0, i < 6 ? -distance : distance);
      shuffle[static_cast<size_t>(i)] = static_cast<uint8_t>(3 * (first_tap + i % 2) + i % 6 / 2);
    }
    ++distance;
  }
  return shuffles;
}();

}  // namespace

[[gnu::flatten]] void AxisWeights::weigh(const Resample& resample, const ResampleAxis& axis,
                                         int length) {
  const size_t padded = round_up(static_cast<size_t>(length), 2);
  const double widest = 2 * radius_of(resample.filter) * std::max(axis.scale, 1.0) + 2;
  const bool is_short = resample.filter == Filter::nearest ||
                        (!resample.antialias && resample.filter != Filter::area);
  taps = static_cast<int>(is_short ? 2 * radius_of(resample.filter) + 1
                                   : std::min<double>(widest, axis.extent));
  taps += taps % 2;
  firsts.resize(padded);
  counts.resize(padded);
  real.assign(padded * static_cast<size_t>(taps), 0);
  if (resample.filter == Filter::bilinear) {  // known here, so that the usual cases have no switch
    weigh_each({{}, {}, {}, Filter::bilinear, resample.antialias}, axis, length, *this);
  } else if (resample.filter == Filter::bicubic) {
    weigh_each({{}, {}, {}, Filter::bicubic, resample.antialias}, axis, length, *this);
  } else {
    weigh_each(resample, axis, length, *this);
  }
}

void AxisWeights::weigh_exactly(const Resample& resample, const ResampleAxis& axis, int length) {
  const size_t padded = round_up(static_cast<size_t>(length), 2);
  windows_.clear();
  firsts.resize(padded);
  counts.resize(padded);
  for (size_t i = 0; i < padded; ++i) {
    const ExactTaps& window =
        windows_.emplace_back(resample, axis, std::min(static_cast<int>(i), length - 1));
    firsts[i] = window.first();
    counts[i] = window.count();
  }
  taps = static_cast<int>(round_up(std::ranges::max(counts), 2));
  fixed.assign(2 * padded * static_cast<size_t>(taps), 0);
  int16_t* out = fixed.data();
  for (const ExactTaps& window : windows_) {
    const auto store = [&](int tap, int weight) {
      int16_t* high = out + tap / 2 * 4 + tap % 2;
      high[0] = static_cast<int16_t>(weight >> kLowWeightBits);
      high[2] = static_cast<int16_t>(weight & ((1 << kLowWeightBits) - 1));
    };
    if (resample.arithmetic != Arithmetic::opencv) {
      for (int tap = 0; tap < window.count(); ++tap) store(tap, window.weight(tap));
    } else if (window.count() == 1 && &axis == &resample.x) {
      // Only the pass down the columns can read one pixel as two taps.
      store(0, window.weight(0) + window.weight(1));
    } else {
      for (const int tap : {0, 1}) store(tap, window.weight(tap));
    }
    out += 2 * taps;
  }
}

void AxisWeights::quantize(int bits) {
  const auto room = static_cast<size_t>(taps);
  const int most = *std::ranges::max_element(counts);
  taps = most + most % 2;
  fixed.resize(counts.size() * static_cast<size_t>(taps));
  int16_t* out = fixed.data();
  for (size_t i = 0; i < counts.size(); ++i) {
    const float* weights = &real[i * room];
    WeightRounder rounder(bits);
    for (int tap = 0, end = taps; tap < end; ++tap) {
      *out++ = static_cast<int16_t>(rounder.next(weights[tap]));
    }
  }
}

void AxisWeights::make_pairs() {
  quantize(kPairWeightBits);
  const auto room = static_cast<size_t>(taps);
  pair_blocks.assign(firsts.size() / 2 * (room / 2 + 1) * PairFilter::kBlock, 0);
  uint8_t* block = pair_blocks.data();
  int widest = 0;
  for (size_t i = 0; i < firsts.size(); i += 2) {
    const auto distance = static_cast<size_t>(firsts[i + 1] - firsts[i] + PairFilter::kMaxDistance);
    uint8_t* const shuffle = block;
    std::memcpy(shuffle, kShufflesByDistance[distance].data(), PairFilter::kBlock);
    block += PairFilter::kBlock;
    for (size_t tap = 0; tap < room; tap += 2, block += PairFilter::kBlock) {
      for (size_t pixel = 0; pixel < 2; ++pixel) {
        const int16_t* weights = &fixed[(i + pixel) * room + tap];
        std::array pair = {static_cast<uint8_t>(weights[0]), static_cast<uint8_t>(weights[1])};
        // A weight of 256 does not fit a byte. All others are then 0, so its tap gets 128 twice.
        if ((weights[0] | weights[1]) > 255) {
          pair = {128, 128};
          const size_t whole = weights[0] == 0 ? 1 : 0;
          for (size_t at = 6 * pixel; at < 6 * pixel + 6; at += 2) {
            shuffle[at] = shuffle[at + 1] = shuffle[at + whole];
          }
        }
        for (size_t c = 0; c < 3; ++c) std::memcpy(block + 6 * pixel + 2 * c, pair.data(), 2);
      }
    }
    const int first = std::min(firsts[i], firsts[i + 1]);
    widest =
        std::max(widest, std::max(firsts[i] + counts[i], firsts[i + 1] + counts[i + 1]) - first);
    firsts[i / 2] = first;
  }
  has_compact_pairs = taps == 4 && 3 * widest <= int{PairFilter::kBlock};
}

void AxisWeights::make_picks(int length, int pixel_bytes, int input_bytes) {
  constexpr int kBytes = PickedBlock::kBytes;
  const int bytes = length * pixel_bytes;
  picks.clear();
  if (bytes < kBytes || input_bytes < 2 * kBytes) return;
  for (int done = 0; done < bytes; done += kBytes) {
    // The last block overlaps the one before it, and no load goes beyond the row.
    const int target = std::min(done, bytes - kBytes);
    std::array<int32_t, kBytes> sources{};
    for (int i = 0, pixel = target / pixel_bytes, byte = target % pixel_bytes; i < kBytes; ++i) {
      sources[i] = firsts[pixel] + byte;
      if (++byte == pixel_bytes) byte = 0, ++pixel;
    }
    PickedBlock& block = picks.emplace_back();
    block.target = target;
    block.source = std::min(std::ranges::min(sources), input_bytes - 2 * kBytes);
    std::ranges::fill(block.shuffles, PickedBlock::kNone);
    for (int i = 0; i < kBytes; ++i) {
      const int place = sources[i] - block.source;
      if (place >= 2 * kBytes) return picks.clear();
      block.shuffles[(place & kBytes) + i] = static_cast<uint8_t>(place % kBytes);
    }
  }
}

void AxisWeights::count_firsts_in(int32_t unit) {
  for (int32_t& first : firsts) first *= unit;
}

}  // namespace stoker
