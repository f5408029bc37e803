#include <limits>

#include "image/cpu/passes.h"
#include "image/cpu/rows.h"
#include "image/kernel/float_color.h"
#include "image/kernel/format.h"

namespace stoker {
namespace {

constexpr size_t kFloatRowSlack = 32;
constexpr float kUnbounded = std::numeric_limits<float>::infinity();

size_t elements_in_row(const ImageView& image) { return image.row_bytes() / size_of(image.dtype); }

// Calls `change(values)` on each row, scaled on its way in.
template <class Change>
void change_rows(const Pass& pass, const Scaling& scaling, Change change) {
  const size_t count = elements_in_row(pass.in);
  auto* values = pass.row_memory.reserve<float>(count + kFloatRowSlack);
  const ConvertKernel load = format_kernels()->converter(pass.in.dtype, DType::float32);
  for (int y = 0; y < pass.in.size.height; ++y) {
    load(scaling, pass.in.row(y), reinterpret_cast<std::byte*>(values), count, false);
    change(values);
    store_floats(values, pass.out.row(y), pass.out.dtype, count);
  }
}

// Measures every statistic except the histograms.
void measure_floats(const Pass& pass, Statistics& statistics) {
  const size_t count = elements_in_row(pass.in);
  const size_t length = count + kFloatRowSlack;
  auto* const values = pass.row_memory.reserve<float>(4 * length);
  float* const lows = values + length;
  float* const highs = lows + length;
  float* const sums = highs + length;
  std::fill_n(lows, length, kUnbounded);
  std::fill_n(highs, length, -kUnbounded);
  std::fill_n(sums, length, 0.0F);
  for (int y = 0; y < pass.in.size.height; ++y) {
    std::memcpy(values, pass.in.row(y), pass.in.row_bytes());
    float_color_kernels()->accumulate(values, lows, highs, sums, count);
  }
  const int channels = pass.in.channels;
  for (int c = 0; c < channels; ++c) {
    double sum = 0;
    statistics.low[c] = kUnbounded;
    statistics.high[c] = -kUnbounded;
    for (auto i = static_cast<size_t>(c); i < count; i += static_cast<size_t>(channels)) {
      statistics.low[c] = std::min(statistics.low[c], lows[i]);
      statistics.high[c] = std::max(statistics.high[c], highs[i]);
      sum += sums[i];
    }
    statistics.mean[c] = static_cast<float>(sum / static_cast<double>(pass.in.size.area()));
  }
  const Pixels means{{{1, 1}, channels, DType::float32},
                     reinterpret_cast<const std::byte*>(statistics.mean.values)};
  statistics.mean_gray = gray_at(means, 0, 0);
}

bool is_straight(Curve curve) {
  return curve == Curve::invert || curve == Curve::add || curve == Curve::brightness ||
         curve == Curve::contrast || curve == Curve::channel_contrast ||
         curve == Curve::autocontrast || curve == Curve::shift;
}

struct Line {
  float slope;
  float offset;
};

Line line_of(const Tone& tone, float white, const Statistics& statistics, int channel) {
  const float spread = statistics.high[channel] - statistics.low[channel];
  switch (tone.curve) {
    case Curve::invert:
      return {-1, white};
    case Curve::brightness:
      return {tone.amount, 0};
    case Curve::contrast:
      return {tone.amount, (1 - tone.amount) * statistics.mean_gray};
    case Curve::channel_contrast:
      return {tone.amount, (1 - tone.amount) * statistics.mean[channel]};
    case Curve::autocontrast:
      return {white / spread, -statistics.low[channel] * (white / spread)};
    default:
      return {1, tone.amount};
  }
}

// The slope-and-offset form loses precision when it stretches a nearly flat channel.
bool has_contrast(const Statistics& statistics, int channels) {
  for (int c = 0; c < channels; ++c) {
    if (!(statistics.high[c] - statistics.low[c] > std::fabs(statistics.low[c]) / 16)) return false;
  }
  return true;
}

}  // namespace

bool run_in_floats(const Tone& tone, const Pass& pass) {
  const FloatColorKernels* kernels = float_color_kernels();
  if (kernels == nullptr || pass.in.dtype != DType::float32 || !is_straight(tone.curve))
    return false;
  const int channels = pass.in.channels;
  Statistics statistics;
  if (statistic_for(tone) != Statistic::none) measure_floats(pass, statistics);
  if (tone.curve == Curve::autocontrast && !has_contrast(statistics, channels)) return false;
  PerChannel slopes;
  PerChannel offsets;
  for (int c = 0; c < channels; ++c) {
    const Line line = line_of(tone, pass.type.white, statistics, c);
    slopes[c] = line.slope;
    offsets[c] = line.offset;
  }
  const bool shifts = tone.curve == Curve::shift;
  const float low = shifts ? shifted_within(-kUnbounded, statistics, channels) : 0;
  const float high = shifts ? shifted_within(kUnbounded, statistics, channels) : pass.type.white;
  change_rows(pass, Scaling(channels, slopes.values, offsets.values), [&](float* values) {
    if (tone.curve != Curve::invert) kernels->clamp(low, high, values, elements_in_row(pass.in));
  });
  return true;
}

bool run_in_floats(const Saturate& saturate, const Pass& pass) {
  const FloatColorKernels* kernels = float_color_kernels();
  if (kernels == nullptr || pass.in.dtype != DType::float32 || pass.in.channels != 3 ||
      saturate.channels != 3) {
    return false;
  }
  const bool clamps = saturate.factor != 0;
  change_rows(pass, Scaling::identity(), [&](float* values) {
    kernels->saturate(saturate.factor, clamps ? 0 : -kUnbounded,
                      clamps ? pass.type.white : kUnbounded, values,
                      static_cast<size_t>(pass.in.size.width));
  });
  return true;
}

bool run_in_floats(const Hsv& hsv, const Pass& pass) {
  if (!converts_quickly(pass.in.dtype) || pass.in.channels != 3) return false;
  change_rows(pass, Scaling::identity(), [&](float* values) {
    float_color_kernels()->change_hsv(hsv, pass.type.white, values,
                                      static_cast<size_t>(pass.in.size.width));
  });
  return true;
}

}  // namespace stoker
