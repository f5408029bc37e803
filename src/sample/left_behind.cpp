#include "sample/left_behind.h"

#include <algorithm>

#include "base/fail.h"
#include "sample/annotations.h"
#include "sample/inference.h"

namespace stoker {
namespace {

[[noreturn]] void refuse_guess(const FieldSpec& field, std::string_view op, std::string_view sign,
                               std::string_view kinds) {
  fail(ErrorKind::shape,
       "{0} would change the image but not '{1}', which {2}. Say what it is with kinds={{'{1}': "
       "KIND}} where the field is made, KIND being {3}; or '{4}' to leave it as it is.",
       op, field.name, sign, kinds, field.is_string() ? "bytes" : "array");
}

constexpr std::string_view kRasterKinds = "'mask' for labels, or 'image' for values to interpolate";
constexpr std::string_view kPositionKinds =
    "'boxes' for rows of (left, top, right, bottom) in pixels, or 'keypoints' for rows of (x, y)";

// Records often keep a mask as one list of values, or as their raw bytes.
bool is_flat_mask(const FieldSpec& field, const Shape& shape, Size image) {
  return shape.rank() == 1 && shape[0] == image.area() && is_named_mask(field.name);
}

// A list of files has a padded row for each, so the first one starts the array.
bool holds_image_file(const Sample& sample, const FieldSpec& field, const Tensor& values) {
  const bool is_list = values.dtype == DType::uint8 && values.shape.rank() == 2 &&
                       sample.schema->find(field.name + "_lengths");
  return (field.kind == FieldKind::bytes || is_list) &&
         FieldExample::of_bytes(field.name, values.bytes()).type.shape;
}

bool is_like_image(const Tensor& values, const ImageType& image) {
  const Shape last{image.size.height, image.size.width, image.channels};
  const Shape first{image.channels, image.size.height, image.size.width};
  return values.dtype == image.dtype && (values.shape == last || values.shape == first);
}

}  // namespace

void check_has_no_geometry(const FieldSpec& field, const Shape& shape, Size image,
                           std::string_view op) {
  if (may_be_raster(field.name, shape, image)) {
    refuse_guess(field, op,
                 fmt::format("has shape {} beside an image of {}x{}", shape.to_string(),
                             image.width, image.height),
                 kRasterKinds);
  }
  if (may_be_coordinates(field.name, shape)) {
    refuse_guess(field, op, fmt::format("has shape {} and may hold positions", shape.to_string()),
                 kPositionKinds);
  }
}

void check_not_left_behind(Sample& sample, size_t field, size_t field_count, bool moves,
                           std::string_view op) {
  const FieldSpec& spec = sample.schema->fields[field];
  const Tensor& values = sample.fields[field].tensor;
  const std::optional<size_t> image = leading_raster(sample, field_count);
  if (!image || !sample.fields[field].has_value()) return;
  const Program& program = sample.program(*image);
  if (moves && holds_image_file(sample, spec, values)) {
    refuse_guess(spec, op, "holds an image file", kRasterKinds);
  }
  if (moves && is_flat_mask(spec, values.shape, program.size())) {
    refuse_guess(spec, op, "has a value for each pixel",
                 "'mask', once it has the shape (height, width)");
  }
  if (spec.kind == FieldKind::bytes) return;
  if (moves) {
    check_has_no_geometry(spec, values.shape, program.size(), op);
    // Four whole numbers under the name "label" are more often a captcha's letters than a box.
    const bool is_word =
        spec.kind == FieldKind::label && values.shape.rank() == 1 && !is_floating(values.dtype);
    const bool is_one_for_each_box = spec.per_object == true && values.shape.rank() == 1;
    if (!is_word && !is_one_for_each_box &&
        looks_like_positions(spec.name, values, program.size())) {
      refuse_guess(spec, op, "has values that look like positions in it", kPositionKinds);
    }
    // EXIF orientation may have turned the image.
    if (program.input().size == Size{program.size().height, program.size().width}) {
      check_has_no_geometry(spec, values.shape, program.input().size, op);
    }
  } else if (is_like_image(values, program.input())) {
    refuse_guess(spec, op, "has the image's shape and type", kRasterKinds);
  }
}

void check_boxes_are_pixels(Sample& sample, size_t field_count) {
  constexpr int kSmallestSide = 8;  // in a smaller image, a box may well lie in one pixel
  for (size_t field = 0; field < field_count; ++field) {
    const FieldSpec& spec = sample.schema->fields[field];
    if (spec.kind != FieldKind::boxes || !sample.fields[field].has_value()) continue;
    const Tensor boxes = checked_boxes(sample, field);
    const std::span<const float> edges(boxes.as<float>(),
                                       static_cast<size_t>(boxes.shape.elements()));
    const auto is_fraction = [](float edge) { return edge > 0 && edge < 1; };
    if (std::ranges::none_of(edges, is_fraction)) continue;
    const Size frame = frame_of(sample, field_count).value_or(Size{});
    // Exporters let a box overshoot the image a little.
    if (*std::ranges::max_element(edges) > 1.05F ||
        std::min(frame.width, frame.height) < kSmallestSide) {
      continue;
    }
    fail(ErrorKind::shape,
         "'{}' seems to hold fractions of the image's size, but ops move boxes in pixels. Start "
         "with ops.ConvertBoxes('xyxy', source='rel_xyxy'), or another 'rel_' format.",
         spec.name);
  }
}

}  // namespace stoker
