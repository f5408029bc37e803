#include "op/multi/mixing.h"

#include <algorithm>

#include "base/lists.h"
#include "base/text.h"
#include "op/arguments.h"
#include "op/image/format/labels.h"
#include "sample/annotations.h"
#include "sample/left_behind.h"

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

// A row of a batch as a stack of planes: its frames, and in NCHW their channels too.
ImageType plane_of(const Tensor& batch, bool has_channels_last) {
  const Shape shape = batch.shape.without_leading();
  const bool interleaved = has_channels_last && shape.rank() > 2;
  const int width_axis = shape.rank() - (interleaved ? 2 : 1);
  return {{static_cast<int>(shape[width_axis]), static_cast<int>(shape[width_axis - 1])},
          interleaved ? static_cast<int>(shape[width_axis + 1]) : 1,
          batch.dtype};
}

// About `1 - share` of the image, less what falls outside it.
Rect draw_cut(Rng& rng, Size image, double share) {
  const auto side = [&](int length) {
    return 2 * static_cast<int>(std::sqrt(1 - share) * length / 2);
  };
  return draw_centre(rng, {side(image.width), side(image.height)}, image);
}

// `area` lies in an image of size `frame`, and is scaled for a plane of another size.
Compose pasting(const Tensor& batch, const ImageType& plane, Rect area, Size frame) {
  const auto x = [&](int64_t at) { return static_cast<int>(at * plane.size.width / frame.width); };
  const auto y = [&](int64_t at) {
    return static_cast<int>(at * plane.size.height / frame.height);
  };
  return {plane,
          static_cast<int64_t>(batch.row(0).size_in_bytes() / plane.bytes()),
          {x(area.x), y(area.y), x(area.right()) - x(area.x), y(area.bottom()) - y(area.y)}};
}

Compose blending(const Tensor& batch, double share) {
  return {{{1, 1}, 1, batch.dtype},
          batch.shape.without_leading().elements(),
          {0, 0, 1, 1},
          static_cast<float>(share)};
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

void Mixing::bind(Binding& binding) {
  Schema& schema = binding.schema;
  owner_ = binding.owner;
  names_fields_ = binding.chosen.has_value();
  image_ = binding.chosen ? binding.chosen->front() : binding.single_field(image_name_);
  binding.effects.composes.push_back(image_);
  bool has_mask = false;
  for (size_t field = 0; field < schema.fields.size(); ++field) {
    const FieldSpec& spec = schema.fields[field];
    const bool is_label = spec.name == label_name_ && !spec.is_raster();
    if (field == image_ || is_label) continue;
    if (binding.chosen && !is_among(field, *binding.chosen)) continue;
    others_.push_back(field);
    has_mask |= spec.is_raster();
  }
  // A mask or a second image may be the only target.
  label_ = has_mask && label_name_ == "label" ? schema.find(label_name_)
                                              : schema.require(label_name_, owner_);
  if (label_ && schema.fields[*label_].is_raster()) label_.reset();
  for (const size_t field : {image_, label_.value_or(image_)}) {
    if (!schema.fields[field].ragged) continue;
    fail(ErrorKind::argument, "{}: the field '{}' must have one shape in all samples.", owner_,
         schema.fields[field].name);
  }
  if (!label_) return;
  FieldSpec& labels = binding.write(binding.read(*label_), true);
  labels.type = {DType::float32};
  classes_ = num_classes_ ? *num_classes_ : labels.classes.size();
}

std::vector<size_t> Mixing::fields_to_mix(const BatchFields& batch) const {
  std::vector<size_t> fields = {image_};
  const Tensor& images = batch.tensors[image_];
  for (const size_t field : others_) {
    const FieldSpec& spec = batch.schema.fields[field];
    const Tensor& values = batch.tensors[field];
    if (values.shape.rank() == 0) continue;
    const bool can_paste = spec.is_raster() && !spec.ragged && values.shape.rank() > 2;
    if (can_paste && (spec.is_image() || method.cut_probability == 1)) {
      fields.push_back(field);
    } else if (spec.is_annotation() || spec.is_image()) {
      fail(ErrorKind::argument,
           "{} cannot mix '{}' with its image. {}Leave it out of the batch with select(), or name "
           "the fields to mix with fields=.",
           owner_, spec.name,
           can_paste ? "A mask can be pasted, by CutMix, but not blended. " : "");
    } else if (names_fields_ || spec.kind == FieldKind::label ||
               is_among(spec.name, {"target", "targets", "labels", "y"})) {
      fail(ErrorKind::argument,
           "{0} mixes only one target, and would leave '{1}' as it is. Pass label='{1}' to mix it, "
           "or fields='{2}' to leave it.",
           owner_, spec.name, image_name_);
    } else if (spec.origin == KindOrigin::guess && images.shape.rank() > 2) {
      check_has_no_geometry(spec, values.shape.without_leading(),
                            plane_of(images, batch.layout != Layout::nchw).size, owner_);
    }
  }
  return fields;
}

Tensor Mixing::soft_labels(const Tensor& labels, bool has_names) const {
  const int64_t rows = labels.shape[0];
  const bool numbers =
      labels.shape.elements() == rows && (!is_floating(labels.dtype) || classes_ > 0);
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
      write_one_hot(labels.row(row), has_names, smoothing_, {vector, static_cast<size_t>(length)},
                    owner_);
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

void Mixing::combine(BatchFields& batch) const {
  const Tensor& images = batch.tensors[image_];
  if (!is_pixel_type(images.dtype) || (method.cut_probability > 0 && images.shape.rank() < 3)) {
    fail(ErrorKind::shape, "{}: '{}' is not a batch of images: it is {} of shape {}.", owner_,
         image_name_, name_of(images.dtype), images.shape.to_string());
  }
  const std::vector<size_t> fields = fields_to_mix(batch);
  Tensor* labels = label_ ? &batch.tensors[*label_] : nullptr;
  if (label_) *labels = soft_labels(*labels, !batch.schema.fields[*label_].classes.empty());
  std::vector<ImageType> planes;
  for (size_t i = 0; method.cut_probability > 0 && i < fields.size(); ++i) {
    const Tensor& values = batch.tensors[fields[i]];
    const bool is_mask = i > 0 && !batch.schema.fields[fields[i]].is_image();
    planes.push_back(plane_of(
        values, is_mask ? !have_same_shape(plane_of(values, false).size, planes.front().size)
                        : batch.layout != Layout::nchw));
  }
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
      if (cuts && planes.front().bytes() == 0) continue;
      const Size frame = cuts ? planes.front().size : Size{1, 1};
      const Rect area = cuts ? draw_cut(rng, frame, share) : Rect{};
      if (cuts)
        share = 1 - static_cast<double>(area.size().area()) / static_cast<double>(frame.area());
      for (size_t i = 0; i < fields.size(); ++i) {
        const Tensor& values = batch.tensors[fields[i]];
        batch.compose(fields[i], first, second,
                      cuts ? pasting(values, planes[i], area, frame) : blending(values, share));
      }
      if (label_) batch.compose(*label_, first, second, blending(*labels, share));
    }
  }
}

}  // namespace stoker
