// Resizing. With antialiasing it follows Pillow, and without it tf.image.resize.
#pragma once

#include "image/program/exact_taps.h"

namespace stoker {

STOKER_PORTABLE inline float sinc(float x) {
  const float angle = 3.14159265F * x;
  return x == 0 ? 1 : std::sin(angle) / angle;
}

// Keys' cubic, whose slope at distance 1 is `slope`.
STOKER_PORTABLE inline float cubic(float distance, float slope) {
  if (distance < 1) return ((slope + 2) * distance - slope - 3) * distance * distance + 1;
  return distance < 2 ? slope * (distance - 1) * (distance - 2) * (distance - 2) : 0;
}

// Returns the nearest pixel. Rounding errors break ties, so each library's arithmetic is copied:
// TensorFlow multiplies in single precision, and Pillow adds the scale repeatedly.
STOKER_PORTABLE inline int nearest_pixel(const ResampleAxis& axis, int resized, bool as_pillow) {
  double centre = (resized + 0.5) * axis.scale;
  if (!as_pillow) {
    centre = (static_cast<float>(resized) + 0.5F) * static_cast<float>(axis.scale);
  } else if (std::fabs(centre - std::floor(centre + 0.5)) < 1e-6 &&
             axis.scale != std::floor(axis.scale)) {
    centre = 0.5 * axis.scale;
    for (int i = 0; i < resized; ++i) centre += axis.scale;
  }
  return clamped(static_cast<int>(centre + axis.origin), 0, axis.extent - 1);
}

// The run of input pixels that makes one pixel of the result, along one axis.
class Taps {
 public:
  STOKER_PORTABLE Taps(const Resample& resample, const ResampleAxis& axis, int index)
      : filter_(resample.filter), source_(axis.source) {
    const int resized = axis.result.at(index);
    const double centre = axis.origin + (resized + 0.5) * axis.scale;
    const double stretch = resample.antialias && axis.scale > 1 ? axis.scale : 1;
    double reach = radius_of(filter_) * stretch;
    if (filter_ == Filter::area && !resample.antialias) {
      reach = (axis.scale + 1) / 2;
      coverage_ = static_cast<float>(reach);
    }
    int low = clamped(static_cast<int>(centre - reach + 0.5), 0, axis.extent - 1);
    int high = clamped(static_cast<int>(centre + reach + 0.5), low + 1, axis.extent) - 1;
    if (filter_ == Filter::area && resample.antialias) {
      // A pixel whose centre lies on the box's edge is in or out by Pillow's rounding errors.
      if (low < high && (low - centre + 0.5) * (1 / stretch) <= -0.5) ++low;
      if (low < high && (high - centre + 0.5) * (1 / stretch) > 0.5) --high;
    }
    if (filter_ == Filter::nearest) low = high = nearest_pixel(axis, resized, resample.antialias);
    const int leading = source_.direction > 0 ? low : high;
    first_ = source_.at(leading);
    count_ = high - low + 1;
    offset_ = static_cast<float>(leading + 0.5 - centre);
    shrink_ = static_cast<float>(1 / stretch);
  }

  STOKER_PORTABLE int first() const { return first_; }
  STOKER_PORTABLE int count() const { return count_; }

  // Of the input pixel first() + tap. The weights have yet to be divided by their sum.
  STOKER_PORTABLE float weight(int tap) const {
    if (count_ == 1) return 1;
    const float distance =
        std::fabs(offset_ + static_cast<float>(source_.direction * tap)) * shrink_;
    switch (filter_) {
      case Filter::bilinear:
        return distance < 1 ? 1 - distance : 0;
      case Filter::bicubic:
        return cubic(distance, -0.5F);
      case Filter::lanczos:
        return sinc(distance) * sinc(distance / 3);
      case Filter::hamming:
        return sinc(distance) * (0.54F + 0.46F * std::cos(3.14159265F * distance));
      default:
        return coverage_ > 0 ? clamped(coverage_ - distance, 0.0F, 1.0F) : 1;
    }
  }

 private:
  Filter filter_;
  Numbering source_;
  int first_ = 0;
  int count_ = 0;
  float offset_ = 0;    // from the centre of the result's pixel to the first tap's
  float shrink_ = 1;    // from distance in pixels to the filter's own scale
  float coverage_ = 0;  // the distance at which two pixels stop overlapping, for true area weights
};

// Rows are resized first, and Pillow stores them in the image's type before it resizes columns.
STOKER_PORTABLE inline float between_passes(const Resample& resample, DType dtype, float value) {
  if (!resample.antialias || (dtype != DType::uint8 && dtype != DType::uint16)) return value;
  return static_cast<float>(rounded(value, 0, dtype == DType::uint8 ? 255 : 65535));
}

template <class Input>
STOKER_PORTABLE void evaluate(const Resample& resample, const Input& input, int x, int y,
                              float* result) {
  if (resample.is_exact()) return evaluate_exactly(resample, input, x, y, result);
  const Taps columns(resample, resample.x, x);
  const Taps rows(resample, resample.y, y);
  const int channels = input.type.channels;
  for (int c = 0; c < channels; ++c) result[c] = 0;
  float row_total = 0;
  for (int row = 0; row < rows.count(); ++row) {
    PerChannel line;
    float total = 0;
    for (int column = 0; column < columns.count(); ++column) {
      const float weight = columns.weight(column);
      total += weight;
      for (int c = 0; c < channels; ++c) {
        line[c] += weight * input.at(columns.first() + column, rows.first() + row, c);
      }
    }
    const float weight = rows.weight(row);
    row_total += weight;
    for (int c = 0; c < channels; ++c) {
      result[c] += weight * between_passes(resample, input.type.dtype, line[c] / total);
    }
  }
  for (int c = 0; c < channels; ++c) result[c] /= row_total;
}

template <class Window>
Rect footprint_by(const Resample& resample) {
  const bool x_rises = resample.x.source.direction == resample.x.result.direction;
  const bool y_rises = resample.y.source.direction == resample.y.result.direction;
  const Window left(resample, resample.x, x_rises ? 0 : resample.size.width - 1);
  const Window right(resample, resample.x, x_rises ? resample.size.width - 1 : 0);
  const Window top(resample, resample.y, y_rises ? 0 : resample.size.height - 1);
  const Window bottom(resample, resample.y, y_rises ? resample.size.height - 1 : 0);
  return {left.first(), top.first(), right.first() + right.count() - left.first(),
          bottom.first() + bottom.count() - top.first()};
}

// The input pixels that the result depends on.
inline Rect footprint(const Resample& resample) {
  return resample.is_exact() ? footprint_by<ExactTaps>(resample) : footprint_by<Taps>(resample);
}

}  // namespace stoker
