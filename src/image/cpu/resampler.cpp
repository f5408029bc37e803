#include "image/cpu/resampler.h"

#include <algorithm>
#include <bit>

#include "image/cpu/rows.h"

namespace stoker {
namespace {

// Each tap down a column adds a rounding error of its own in fixed point.
constexpr int kMaxFixedTaps = 128;
constexpr int kRowsToWrite = 4;
constexpr int64_t kMaxRowBytes = int64_t{1} << 30;

}  // namespace

bool Resampler::start(const Resample& resample, const ImageType& input, const ImageView& result,
                      Writer* writer) {
  kernels_ = resample_kernels();
  const bool nearest = resample.filter == Filter::nearest;
  if (!nearest && (kernels_ == nullptr || !converts_quickly(input.dtype))) return false;
  if (std::max(input.size.width, result.size.width) * result.pixel_bytes() > kMaxRowBytes)
    return false;
  input_ = input;
  result_ = result;
  rounds_ = resample.antialias && !is_floating(input.dtype);
  rewind();

  writer_ = writer;
  ResampleAxis down = resample.y;
  order_ = {};
  if (down.source.direction != down.result.direction) {
    order_ = {result.size.height - 1, -1};
    down.result = {down.result.at(order_.first), -down.result.direction};
  }
  const auto weigh = resample.is_exact() ? &AxisWeights::weigh_exactly : &AxisWeights::weigh;
  (columns_.*weigh)(resample, resample.x, result.size.width);
  (rows_.*weigh)(resample, down, result.size.height);
  choose_method(resample);
  columns_.count_firsts_in(static_cast<int32_t>(nearest ? result.pixel_bytes() : input.channels));
  if (nearest) {
    const auto pixel_bytes = static_cast<int>(result.pixel_bytes());
    columns_.make_picks(kernels_ != nullptr ? result.size.width : 0, pixel_bytes,
                        input.size.width * pixel_bytes);
    return true;
  }
  list_needed_rows();

  const auto channels = static_cast<size_t>(input.channels);
  const auto taps = static_cast<size_t>(rows_.taps);
  ring_mask_ = std::bit_ceil(taps + FixedRows::kMost) - 1;
  ring_stride_ = round_up(columns_.firsts.size() * channels + kRowSlack, kRowSlack);
  const size_t element = method_ == Method::floats ? sizeof(float) : sizeof(int16_t);
  ring_ = ring_memory_.reserve((ring_mask_ + 1) * ring_stride_ * element);
  line_length_ = static_cast<size_t>(input.size.width + columns_.taps) * channels + kRowSlack;
  fixed_sources_.resize(taps);
  float_sources_.resize(taps);
  return true;
}

void Resampler::choose_method(const Resample& resample) {
  if (resample.filter == Filter::nearest) {
    method_ = Method::nearest;
  } else if (resample.is_exact()) {
    method_ = Method::exact;
    arithmetic_ = resample.arithmetic;
    copies_columns_ = arithmetic_ != Arithmetic::opencv && resample.x.scale == 1 &&
                      resample.x.source.direction == resample.x.result.direction;
  } else if (input_.dtype != DType::uint8 || input_.channels > kMaxFixedChannels ||
             rows_.taps > kMaxFixedTaps) {
    method_ = Method::floats;
  } else {
    const bool positive = !overshoots(resample.filter);
    fraction_bits_ = positive || rounds_ ? 8 : 7;
    const bool pairs = has_byte_weights(resample) && input_.channels == 3;
    method_ = pairs ? Method::pairs : Method::fixed_point;
    pairs ? columns_.make_pairs() : columns_.quantize(kWeightBits);
    rows_.quantize(kWeightBits);
  }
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

void Resampler::rewind() { filtered_ = emitted_ = written_ = 0; }

void Resampler::accept(const ImageView& strip, int first_row) {
  if (method_ == Method::nearest) {
    accept_nearest(strip, first_row);
    return;
  }
  while (filtered_ < needed_.size() && needed_[filtered_] < first_row + strip.size.height) {
    if (method_ == Method::floats) {
      filter_floats(strip.row(needed_[filtered_] - first_row));
    } else {
      filter_fixed(strip, first_row);
    }
    emit_ready_rows();
  }
}

void Resampler::accept_nearest(const ImageView& strip, int first_row) {
  for (; emitted_ < static_cast<size_t>(result_.size.height); finish_row()) {
    const int y = rows_.firsts[emitted_] - first_row;
    if (y >= strip.size.height) return;
    if (!columns_.picks.empty()) {
      kernels_->pick(columns_.picks, strip.row<uint8_t>(y), reinterpret_cast<uint8_t*>(next_row()));
      continue;
    }
    const bool has_row_below = y + 1 < strip.size.height && strip.stride > 0;
    gather_pixels(strip.row(y), columns_.firsts.data(), static_cast<size_t>(strip.pixel_bytes()),
                  has_row_below, next_row(), static_cast<size_t>(result_.size.width));
  }
}

void Resampler::filter_fixed(const ImageView& strip, int first_row) {
  // The kernels read a little past a row's end, so one too near the strip's end is copied.
  const size_t row_bytes = strip.row_bytes();
  const auto readable = [&](int y, size_t which) -> const std::byte* {
    const ptrdiff_t bytes_left =
        (strip.size.height - 1 - y) * strip.stride + static_cast<ptrdiff_t>(row_bytes);
    if (bytes_left >= static_cast<ptrdiff_t>(line_length_)) return strip.row(y);
    std::byte* copy = line_memory_.reserve(FixedRows::kMost * line_length_) + which * line_length_;
    return static_cast<std::byte*>(std::memcpy(copy, strip.row(y), row_bytes));
  };
  FixedRows rows{.count = 0, .fraction_bits = fraction_bits_, .rounds = rounds_};
  for (size_t i = 0; i < FixedRows::kMost; ++i) {
    if (filtered_ < needed_.size() && needed_[filtered_] < first_row + strip.size.height) {
      rows.sources[i] =
          reinterpret_cast<const uint8_t*>(readable(needed_[filtered_] - first_row, i));
      rows.results[i] = slot<int16_t>(filtered_++);
      ++rows.count;
    } else {
      rows.sources[i] = rows.sources[rows.count - 1];
      rows.results[i] = rows.results[rows.count - 1];
    }
  }
  const auto width = static_cast<int>(columns_.firsts.size());
  const RowFilter<int16_t> filter{
      columns_.firsts.data(), columns_.counts.data(), columns_.fixed.data(), columns_.taps, width,
      input_.channels};
  if (method_ == Method::pairs) {
    kernels_->filter_pairs({columns_.firsts.data(), columns_.pair_blocks.data(), columns_.taps,
                            width, columns_.has_compact_pairs},
                           rows);
  } else if (method_ == Method::fixed_point) {
    kernels_->filter_fixed(filter, rows);
  } else if (!copies_columns_) {
    kernels_->filter_exactly(filter, arithmetic_, rows);
  } else {
    for (size_t i = 0; i < rows.count; ++i) {
      kernels_->copy_exactly(rows.sources[i] + columns_.firsts.front(), rows.results[i],
                             result_.row_bytes());
    }
  }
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

std::byte* Resampler::next_row() const {
  return result_.row(writer_ != nullptr ? static_cast<int>(emitted_ - written_)
                                        : order_.at(static_cast<int>(emitted_)));
}

// Rows go to the writer a few at a time, unless they come in reverse order.
void Resampler::finish_row() {
  const auto rows = static_cast<int>(++emitted_ - written_);
  if (writer_ == nullptr) return;
  const bool is_last = emitted_ == static_cast<size_t>(result_.size.height);
  if (rows < kRowsToWrite && order_.direction > 0 && !is_last) return;
  writer_->write(result_.crop({0, 0, result_.size.width, rows}),
                 order_.at(static_cast<int>(written_)));
  written_ = emitted_;
}

void Resampler::emit_ready_rows() {
  const size_t count =
      static_cast<size_t>(result_.size.width) * static_cast<size_t>(input_.channels);
  for (; emitted_ < static_cast<size_t>(result_.size.height); finish_row()) {
    const auto first = static_cast<size_t>(rows_.firsts[emitted_]);
    const int taps = rows_.counts[emitted_];
    if (first + static_cast<size_t>(taps) > filtered_) return;
    const size_t weights = emitted_ * static_cast<size_t>(rows_.taps);
    std::byte* out = next_row();
    if (method_ == Method::exact) {
      for (size_t i = 0; i < round_up(taps, 2); ++i) {
        fixed_sources_[i] = slot<int16_t>(first + std::min<size_t>(i, taps - 1));
      }
      kernels_->combine_exactly(fixed_sources_.data(), &rows_.fixed[2 * weights], taps, arithmetic_,
                                reinterpret_cast<uint8_t*>(out), count);
    } else if (method_ != Method::floats) {
      for (size_t i = 0; i < static_cast<size_t>(taps); ++i)
        fixed_sources_[i] = slot<int16_t>(first + i);
      kernels_->combine_fixed(fixed_sources_.data(), &rows_.fixed[weights], taps, fraction_bits_,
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
