#include "cpu/resampler.h"

#include <algorithm>
#include <bit>

#include "cpu/rows.h"

namespace stoker {
namespace {

// Each tap down a column adds a rounding error of its own in fixed point.
constexpr int kMaxFixedTaps = 128;
constexpr int64_t kMaxRowBytes = int64_t{1} << 30;

}  // namespace

void Resampler::Weights::place(const Resample& resample, const ResampleAxis& axis, int length) {
  // The kernels take pixels in pairs, so the last may be repeated.
  const size_t padded = round_up(static_cast<size_t>(length), 2);
  windows.clear();
  firsts.resize(padded);
  counts.resize(padded);
  int most = 0;
  for (size_t i = 0; i < padded; ++i) {
    const Taps& window =
        windows.emplace_back(resample, axis, std::min(static_cast<int>(i), length - 1));
    firsts[i] = window.first();
    counts[i] = window.count();
    most = std::max(most, window.count());
  }
  taps = most + most % 2;
}

void Resampler::Weights::weigh(bool in_fixed_point) {
  const auto stride = static_cast<size_t>(taps);
  real.resize(windows.size() * stride);
  if (in_fixed_point) fixed.assign(real.size(), 0);
  for (size_t i = 0; i < windows.size(); ++i) {
    const Taps window = windows[i];
    float* weights = &real[i * stride];
    float total = 0;
    for (int tap = 0; tap < window.count(); ++tap) total += weights[tap] = window.weight(tap);
    if (!in_fixed_point) {
      for (int tap = 0; tap < window.count(); ++tap) weights[tap] /= total;
      continue;
    }
    // Rounding the running sum makes the weights add up to exactly one. It is kept positive, so
    // that a cast rounds it.
    constexpr int kOne = 1 << kWeightBits;
    const float scale = kOne / total;
    float running = 0;
    int given = kOne;
    for (int tap = 0; tap < window.count(); ++tap) {
      running += weights[tap];
      const auto due = static_cast<int>(running * scale + (kOne + 0.5F));
      fixed[i * stride + static_cast<size_t>(tap)] = static_cast<int16_t>(due - given);
      given = due;
    }
  }
}

bool Resampler::start(const Resample& resample, const ImageType& input, const ImageView& result) {
  kernels_ = resample_kernels();
  const bool nearest = resample.filter == Filter::nearest;
  if (!nearest && (kernels_ == nullptr || !converts_quickly(input.dtype))) return false;
  if (input.size.width * result.pixel_bytes() > kMaxRowBytes) return false;
  input_ = input;
  result_ = result;
  rounds_ = resample.antialias && !is_floating(input.dtype);
  rewind();

  ResampleAxis down = resample.y;
  if (down.source.step != down.result.step) {
    down.result = {down.result.at(result.size.height - 1), -down.result.step};
    result_.data = result.row(result.size.height - 1);
    result_.stride = -result.stride;
  }
  columns_.place(resample, resample.x, result.size.width);
  rows_.place(resample, down, result.size.height);
  const auto unit = static_cast<int32_t>(nearest ? result.pixel_bytes() : input.channels);
  for (int32_t& first : columns_.firsts) first *= unit;
  if (nearest) {
    method_ = Method::nearest;
    return true;
  }

  const bool fixed = input.dtype == DType::uint8 && input.channels <= kMaxFixedChannels &&
                     rows_.taps <= kMaxFixedTaps;
  method_ = fixed ? Method::fixed_point : Method::floats;
  columns_.weigh(fixed);
  rows_.weigh(fixed);
  list_needed_rows();

  const auto channels = static_cast<size_t>(input.channels);
  const auto taps = static_cast<size_t>(rows_.taps);
  ring_mask_ = std::bit_ceil(taps + 2) - 1;
  ring_stride_ = round_up(columns_.firsts.size() * channels + kRowSlack, kRowSlack);
  ring_ = ring_memory_.reserve((ring_mask_ + 1) * ring_stride_ * (fixed ? 2 : sizeof(float)));
  line_length_ = static_cast<size_t>(input.size.width + columns_.taps) * channels + kRowSlack;
  fixed_sources_.resize(taps);
  float_sources_.resize(taps);
  return true;
}

void Resampler::list_needed_rows() {
  needed_.clear();
  for (size_t i = 0; i < rows_.firsts.size(); ++i) {
    const int first = rows_.firsts[i];
    const int next = needed_.empty() ? first : std::max(first, needed_.back() + 1);
    for (int row = next; row < first + rows_.counts[i]; ++row) needed_.push_back(row);
    rows_.firsts[i] = static_cast<int>(needed_.size()) - 1 - (needed_.back() - first);
  }
}

void Resampler::rewind() { filtered_ = emitted_ = 0; }

void Resampler::accept(const ImageView& strip, int first_row) {
  if (method_ == Method::nearest) {
    accept_nearest(strip, first_row);
    return;
  }
  while (filtered_ < needed_.size() && needed_[filtered_] < first_row + strip.size.height) {
    if (method_ == Method::fixed_point) {
      filter_fixed(strip, first_row);
    } else {
      filter_floats(strip.row(needed_[filtered_] - first_row));
    }
    emit_ready_rows();
  }
}

void Resampler::accept_nearest(const ImageView& strip, int first_row) {
  for (; emitted_ < static_cast<size_t>(result_.size.height); ++emitted_) {
    const int y = rows_.firsts[emitted_] - first_row;
    if (y >= strip.size.height) return;
    const bool has_row_below = y + 1 < strip.size.height && strip.stride > 0;
    gather_pixels(strip.row(y), columns_.firsts.data(), static_cast<size_t>(strip.pixel_bytes()),
                  has_row_below, result_.row(static_cast<int>(emitted_)),
                  static_cast<size_t>(result_.size.width));
  }
}

// The kernels read a little past a row's end, so one too near the strip's end is copied.
const std::byte* Resampler::readable(const ImageView& strip, int y, size_t which) {
  const ptrdiff_t bytes_left =
      (strip.size.height - 1 - y) * strip.stride + static_cast<ptrdiff_t>(strip.row_bytes());
  if (bytes_left >= static_cast<ptrdiff_t>(line_length_)) return strip.row(y);
  std::byte* copy = line_memory_.reserve(2 * line_length_) + which * line_length_;
  std::memcpy(copy, strip.row(y), strip.row_bytes());
  return copy;
}

void Resampler::filter_fixed(const ImageView& strip, int first_row) {
  const size_t upper = filtered_;
  const bool has_two =
      upper + 1 < needed_.size() && needed_[upper + 1] < first_row + strip.size.height;
  const size_t lower = has_two ? upper + 1 : upper;
  const std::array rows = {
      reinterpret_cast<const uint8_t*>(readable(strip, needed_[upper] - first_row, 0)),
      reinterpret_cast<const uint8_t*>(readable(strip, needed_[lower] - first_row, 1))};
  const std::array results = {slot<int16_t>(upper), slot<int16_t>(lower)};
  kernels_->filter_fixed({columns_.firsts.data(), columns_.counts.data(), columns_.fixed.data(),
                          columns_.taps, static_cast<int>(columns_.firsts.size()), input_.channels},
                         rounds_, rows.data(), results.data());
  filtered_ = lower + 1;
}

void Resampler::filter_floats(const std::byte* row) {
  auto* line = line_memory_.reserve<float>(std::max(line_length_, ring_stride_));
  const auto channels = static_cast<size_t>(input_.channels);
  load_floats(row, input_.dtype, line, static_cast<size_t>(input_.size.width) * channels);
  auto* filtered = slot<float>(filtered_++);
  kernels_->filter_floats({columns_.firsts.data(), columns_.counts.data(), columns_.real.data(),
                           columns_.taps, result_.size.width, input_.channels},
                          line, filtered);
  if (rounds_) {
    const size_t count = static_cast<size_t>(result_.size.width) * channels;
    store_floats(filtered, reinterpret_cast<std::byte*>(line), input_.dtype, count);
    load_floats(reinterpret_cast<std::byte*>(line), input_.dtype, filtered, count);
  }
}

void Resampler::emit_ready_rows() {
  const size_t count =
      static_cast<size_t>(result_.size.width) * static_cast<size_t>(input_.channels);
  for (; emitted_ < static_cast<size_t>(result_.size.height); ++emitted_) {
    const auto first = static_cast<size_t>(rows_.firsts[emitted_]);
    const int taps = rows_.counts[emitted_];
    if (first + static_cast<size_t>(taps) > filtered_) return;
    const size_t weights = emitted_ * static_cast<size_t>(rows_.taps);
    std::byte* out = result_.row(static_cast<int>(emitted_));
    if (method_ == Method::fixed_point) {
      for (size_t i = 0; i < static_cast<size_t>(taps); ++i)
        fixed_sources_[i] = slot<int16_t>(first + i);
      kernels_->combine_fixed(fixed_sources_.data(), &rows_.fixed[weights], taps, rounds_,
                              reinterpret_cast<uint8_t*>(out), count);
    } else {
      for (size_t i = 0; i < static_cast<size_t>(taps); ++i)
        float_sources_[i] = slot<float>(first + i);
      auto* line = line_memory_.reserve<float>(ring_stride_);
      kernels_->combine_floats(float_sources_.data(), &rows_.real[weights], taps, line, count);
      store_floats(line, out, input_.dtype, count);
    }
  }
}

}  // namespace stoker
