#include "op/batch/mixing.h"

#include <algorithm>

#include "base/text.h"
#include "cpu/mix.h"
#include "op/arguments.h"
#include "op/format/labels.h"

namespace stoker {
namespace {

// The logarithm of a gamma variate, by Marsaglia and Tsang's method. A small `alpha` would make the
// variate itself underflow.
double draw_log_gamma(Rng& rng, double alpha) {
  const double boost = std::log(1 - rng.uniform()) / alpha;  // from alpha + 1 back to alpha
  const double d = alpha + 1 - 1.0 / 3;
  while (true) {
    const double x = rng.normal();
    const double v = std::pow(1 + x / std::sqrt(9 * d), 3);
    if (v > 0 && std::log(1 - rng.uniform()) < x * x / 2 + d - d * v + d * std::log(v)) {
      return std::log(d * v) + boost;
    }
  }
}

double draw_beta(Rng& rng, double alpha) {
  const double first = draw_log_gamma(rng, alpha);
  return 1 / (1 + std::exp(draw_log_gamma(rng, alpha) - first));
}

// Swaps a rectangle of about `1 - share` of the area, and returns the share that is really kept.
double cut_pair(Rng& rng, const Tensor& first, const Tensor& second, Layout layout, double share) {
  // A sample is a stack of planes: its frames, and in NCHW their channels too.
  const Shape& shape = first.shape;
  const bool interleaved = layout != Layout::nchw && shape.rank() > 2;
  const int width_axis = shape.rank() - (interleaved ? 2 : 1);
  const ImageType plane{
      {static_cast<int>(shape[width_axis]), static_cast<int>(shape[width_axis - 1])},
      interleaved ? static_cast<int>(shape[width_axis + 1]) : 1,
      first.dtype};
  if (plane.bytes() == 0) return 1;
  const auto side = [&](int length) {
    return 2 * static_cast<int>(std::sqrt(1 - share) * length / 2);
  };
  const Rect area = draw_centre(rng, {side(plane.size.width), side(plane.size.height)}, plane.size);
  for (size_t offset = 0; offset < first.size_in_bytes(); offset += plane.bytes()) {
    swap_area(plane.view(first.data + offset), plane.view(second.data + offset), area);
  }
  return 1 - static_cast<double>(area.size().area()) / static_cast<double>(plane.size.area());
}

void blend_rows(const Tensor& first, const Tensor& second, double share) {
  blend_pair(first.data, second.data, first.dtype, first.shape.elements(),
             static_cast<float>(share));
}

}  // namespace

void Mixing::declare(Parameters& parameters) {
  parameters.optional("num_classes", num_classes_,
                      "For labels that are class numbers; None takes it from the source.",
                      between(1, 1 << 24));
  parameters.optional("smoothing", smoothing_, "Label smoothing, as in `OneHot`.", between(0, 1));
  parameters.optional("p", probability_, "The chance that a pair is mixed.", between(0, 1));
  parameters.optional("group_size", group_size_,
                      "The first sample of each group pairs with the last, and so on. While it "
                      "divides the batch size, the pairs do not depend on the number of ranks.",
                      between(2, 1 << 20));
  parameters.optional("field", image_name_, "The field that holds the image.");
  parameters.optional("label", label_name_, "The field that holds the label.");
}

void Mixing::bind(Schema& schema) {
  image_ = schema.require(image_name_, owner_);
  label_ = schema.require(label_name_, owner_);
  classes_ = num_classes_ ? *num_classes_ : schema.fields[label_].classes.size();
  for (const size_t field : {image_, label_}) {
    FieldSpec& spec = schema.fields[field];
    if (spec.ragged) {
      fail(ErrorKind::argument, "{}: the field '{}' must have one shape in all samples.", owner_,
           spec.name);
    }
    spec.batch_input = true;
  }
}

Tensor Mixing::soft_labels(const Tensor& labels) const {
  const int64_t rows = labels.shape[0];
  const bool numbers = labels.shape.elements() == rows && !is_floating(labels.dtype);
  if (numbers && classes_ == 0) {
    fail(ErrorKind::argument, "{}: this source does not list its classes; pass num_classes.",
         owner_);
  }
  if (!numbers && !is_pixel_type(labels.dtype)) {
    fail(ErrorKind::shape, "{}: cannot mix labels of type {}.", owner_, name_of(labels.dtype));
  }
  Tensor soft = Tensor::allocate(DType::float32, numbers ? Shape{rows, classes_} : labels.shape);
  const int64_t length = soft.shape.without_leading().elements();
  for (int64_t row = 0; row < rows; ++row) {
    float* vector = soft.as<float>() + row * length;
    if (numbers) {
      write_one_hot(labels.row(row), smoothing_, {vector, static_cast<size_t>(length)}, owner_);
      continue;
    }
    for (int64_t i = 0; i < length; ++i) {
      const float value = load_element(labels.data, labels.dtype, row * length + i);
      vector[i] =
          static_cast<float>((1 - smoothing_) * value + smoothing_ / static_cast<double>(length));
    }
  }
  return soft;
}

void Mixing::combine(BatchFields& batch, const MixMethod& method) const {
  const Tensor& images = batch.tensors[image_];
  if (!is_pixel_type(images.dtype) || (method.cut_probability > 0 && images.shape.rank() < 3)) {
    fail(ErrorKind::shape, "{}: '{}' is not a batch of images: it is {} of shape {}.", owner_,
         image_name_, name_of(images.dtype), images.shape.to_string());
  }
  Tensor& labels = batch.tensors[label_];
  labels = soft_labels(labels);
  const int64_t rows = images.shape[0];
  const auto is_masked = [&](int64_t row) {
    return !batch.masked.empty() && batch.masked[static_cast<size_t>(row)] != 0;
  };
  for (int64_t start = 0, end = 0; start < rows; start = end) {
    end = std::min(rows, start + group_size_ - (batch.first_position + start) % group_size_);
    for (int64_t first = start, second = end - 1; first < second; ++first, --second) {
      if (is_masked(first) || is_masked(second)) continue;
      Rng rng(make_key(batch.key, batch.first_position + first));
      if (!rng.chance(probability_)) continue;
      const bool cuts = rng.chance(method.cut_probability);
      double share = draw_beta(rng, cuts ? method.cut_alpha : method.blend_alpha);
      if (cuts) {
        share = cut_pair(rng, images.row(first), images.row(second), batch.layout, share);
      } else {
        blend_rows(images.row(first), images.row(second), share);
      }
      blend_rows(labels.row(first), labels.row(second), share);
    }
  }
}

}  // namespace stoker
