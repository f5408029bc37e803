// The weights of an 8-bit resize that equals another library's bit for bit.
#pragma once

#include "image/program/resample_axes.h"

namespace stoker {

inline constexpr int kOpenCvWeightBits = 11;
inline constexpr int kOpenCvDroppedBits = 4;  // between the passes, so that a value fits 16 bits

// The filters in double precision, with each operation in the order that Pillow has it.
STOKER_PORTABLE inline double exact_filter(Filter filter, double offset) {
  constexpr double kPi = 3.14159265358979323846;
  const double distance = std::fabs(offset);
  const auto sinc = [](double x) { return x == 0 ? 1 : std::sin(x * kPi) / (x * kPi); };
  if (filter == Filter::area) return offset > -0.5 && offset <= 0.5 ? 1 : 0;
  if (distance >= radius_of(filter)) return 0;
  if (filter == Filter::bilinear) return 1 - distance;
  if (filter == Filter::lanczos) return sinc(offset) * sinc(offset / 3);
  if (filter == Filter::hamming) return sinc(distance) * (0.54F + 0.46F * std::cos(distance * kPi));
  if (distance < 1) return (1.5 * distance - 2.5) * distance * distance + 1;
  return (((distance - 5) * distance + 8) * distance - 4) * -0.5;
}

// As Taps, but with whole numbers for weights.
class ExactTaps {
 public:
  STOKER_PORTABLE ExactTaps(const Resample& resample, const ResampleAxis& axis, int index)
      : filter_(resample.filter),
        is_opencv_(resample.arithmetic == Arithmetic::opencv),
        bits_(axis.weight_bits),
        source_(axis.source) {
    const int resized = axis.result.at(index);
    centre_ = (resized + 0.5) * axis.scale;
    if (is_opencv_) {
      const auto position = static_cast<float>(centre_ - 0.5);
      const auto below = static_cast<int>(std::floor(position));
      low_ = clamped(below, 0, axis.extent - 1);
      high_ = clamped(below + 1, 0, axis.extent - 1);
      share_ = position - static_cast<float>(below);
    } else if (axis.scale == 1) {
      low_ = high_ = resized;
    } else {
      const double stretch = resample.antialias && axis.scale > 1 ? axis.scale : 1;
      const double reach = radius_of(filter_) * stretch;
      low_ = clamped(static_cast<int>(centre_ - reach + 0.5), 0, axis.extent - 1);
      high_ = clamped(static_cast<int>(centre_ + reach + 0.5), low_ + 1, axis.extent) - 1;
      shrink_ = 1 / stretch;
      for (int pixel = low_; pixel <= high_; ++pixel) total_ += filter_at(pixel);
    }
  }

  STOKER_PORTABLE int first() const { return source_.at(source_.direction > 0 ? low_ : high_); }
  STOKER_PORTABLE int count() const { return high_ - low_ + 1; }

  // The weight of the input pixel first() + tap, as a share of 1.
  STOKER_PORTABLE double share(int tap) const {
    if (low_ == high_) return 1;
    return filter_at(source_.direction > 0 ? low_ + tap : high_ - tap) / total_;
  }

  // The same in fixed point. OpenCV always has two taps, which at an edge are the same pixel.
  STOKER_PORTABLE int weight(int tap) const {
    if (is_opencv_) {
      const bool is_high = (tap == 1) == (source_.direction > 0);
      return static_cast<int>(
          std::rint((is_high ? share_ : 1 - share_) * (1 << kOpenCvWeightBits)));
    }
    const double scaled = share(tap) * (1 << bits_);
    return static_cast<int>(scaled + (scaled < 0 ? -0.5 : 0.5)) *
           (1 << (kPillowWeightBits - bits_));
  }

 private:
  STOKER_PORTABLE double filter_at(int pixel) const {
    return exact_filter(filter_, (pixel - centre_ + 0.5) * shrink_);
  }

  Filter filter_;
  bool is_opencv_;
  int bits_;
  Numbering source_;
  int low_ = 0;
  int high_ = 0;
  double centre_ = 0;
  double shrink_ = 1;
  double total_ = 0;
  float share_ = 0;  // OpenCV's weight of the higher pixel
};

// Combines 8-bit values along one axis as Pillow and torch do. `value(i)` reads pixel i.
template <class Read>
STOKER_PORTABLE int weighted_byte(const ExactTaps& taps, const Read& value) {
  int sum = 1 << (kPillowWeightBits - 1);
  for (int tap = 0; tap < taps.count(); ++tap) sum += taps.weight(tap) * value(taps.first() + tap);
  return clamped(sum >> kPillowWeightBits, 0, 255);
}

template <class Input>
STOKER_PORTABLE void evaluate_exactly(const Resample& resample, const Input& input, int x, int y,
                                      float* result) {
  const ExactTaps columns(resample, resample.x, x);
  const ExactTaps rows(resample, resample.y, y);
  for (int c = 0; c < input.type.channels; ++c) {
    const auto value = [&](int column, int row) {
      return static_cast<int>(input.at(column, row, c));
    };
    if (resample.arithmetic != Arithmetic::opencv) {
      result[c] = static_cast<float>(weighted_byte(rows, [&](int row) {
        return weighted_byte(columns, [&](int column) { return value(column, row); });
      }));
      continue;
    }
    const auto term = [&](int tap) {
      const int row = rows.first() + tap % rows.count();
      const int line = columns.weight(0) * value(columns.first(), row) +
                       columns.weight(1) * value(columns.first() + columns.count() - 1, row);
      return (rows.weight(tap) * (line >> kOpenCvDroppedBits)) >> 16;
    };
    result[c] = static_cast<float>((term(0) + term(1) + 2) >> 2);
  }
}

}  // namespace stoker
