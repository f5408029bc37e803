#include "sample/annotations.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/fail.h"
#include "base/text.h"
#include "sample/inference.h"

namespace stoker {
namespace {

// A source leaves out a mask that nothing will use.
bool is_absent(const Field& field) {
  return field.encoded.empty() && field.tensor.data == nullptr && field.tensor.shape.rank() == 0;
}

std::optional<size_t> first_boxes(const Schema& schema, size_t field_count) {
  for (size_t field = 0; field < field_count; ++field) {
    if (schema.fields[field].kind == FieldKind::boxes) return field;
  }
  return std::nullopt;
}

Tensor rows_of(const Tensor& tensor, const std::vector<int64_t>& rows) {
  Tensor kept =
      Tensor::allocate(tensor.dtype, tensor.shape.without_leading().with_leading(std::ssize(rows)));
  for (size_t i = 0; i < rows.size(); ++i) {
    const Tensor row = tensor.row(rows[i]);
    std::copy_n(row.data, row.size_in_bytes(), kept.data + i * row.size_in_bytes());
  }
  return kept;
}

void keep_objects(Sample& sample, size_t field_count, const std::vector<int64_t>& kept,
                  int64_t count) {
  for (size_t field = 0; field < field_count; ++field) {
    const FieldSpec& spec = sample.schema->fields[field];
    Tensor& values = sample.fields[field].tensor;
    const bool has_row_each = values.shape.rank() > 0 && values.shape[0] == count;
    const bool drops = std::ssize(kept) < count;
    if (drops && has_row_each && spec.name == "label" && !spec.per_object) {
      fail(ErrorKind::shape,
           "a box left the frame, and 'label' has as many rows as there are boxes. Say whether "
           "they belong together, with annotations(per_object=['label']) or per_object=[].");
    }
    if (spec.per_object != true || is_absent(sample.fields[field])) continue;
    if (!has_row_each) {
      fail(ErrorKind::shape,
           "there are {} boxes, but '{}' has shape {}. If it has no row for each box, name the "
           "fields that do with annotations(per_object=[...]).",
           count, spec.name, values.shape.to_string());
    }
    if (drops) values = rows_of(values, kept);
  }
}

Tensor checked_keypoints(const Tensor& points, const FieldSpec& spec) {
  const int rank = points.shape.rank();
  const bool is_empty = points.shape.elements() == 0;
  if (!is_empty && (rank < 2 || (points.shape[rank - 1] != 2 && points.shape[rank - 1] != 3))) {
    fail(ErrorKind::shape, "'{}' has shape {}; keypoints are (objects, points, 3): x, y, visible.",
         spec.name, points.shape.to_string());
  }
  if (!is_empty && points.shape[rank - 2] < std::ssize(spec.mirrored)) {
    fail(ErrorKind::shape, "flip_pairs names keypoint {}, but '{}' has shape {}.",
         spec.mirrored.size() - 1, spec.name, points.shape.to_string());
  }
  return as_float32(points);
}

Tensor moved_keypoints(const Tensor& points, const FieldSpec& spec, const Motion& motion) {
  if (points.shape.elements() == 0) return points;
  const int64_t width = points.shape[points.shape.rank() - 1];
  const int64_t in_object = points.shape[points.shape.rank() - 2];
  const int64_t swapped = motion.mirrors() ? std::ssize(spec.mirrored) : 0;
  const Tensor moved = Tensor::allocate(DType::float32, points.shape);
  for (int64_t i = 0; i < points.shape.elements() / width; ++i) {
    const int64_t number = i % in_object;
    const int64_t origin = number < swapped ? i - number + spec.mirrored[number] : i;
    const float* from = points.as<float>() + origin * width;
    const bool is_labelled = width == 2 || from[2] != 0;
    const auto point = is_labelled ? motion.move(Point{from[0], from[1]}) : std::nullopt;
    const float lost = width == 2 ? std::nanf("") : 0;
    float* to = moved.as<float>() + i * width;
    to[0] = point ? static_cast<float>(point->x) : lost;
    to[1] = point ? static_cast<float>(point->y) : lost;
    if (width == 3) to[2] = point ? from[2] : 0;
  }
  return moved;
}

// A box describes an object once, so its mask is never reflected or repeated as the image may be.
Border mask_border(const Border& of_image, const FieldSpec& spec) {
  if (spec.per_object == true) return Border::constant(0);
  return {of_image.mode, PerChannel::all(static_cast<float>(spec.ignore.value_or(0)))};
}

void check_ignore(const FieldSpec& spec, DType dtype) {
  const int ignore = spec.ignore.value_or(0);
  const int highest = dtype == DType::boolean ? 1 : (dtype == DType::uint8 ? 255 : 65535);
  const bool is_narrow = dtype <= DType::uint16;
  if (is_narrow && (ignore < 0 || ignore > highest)) {
    fail(ErrorKind::shape, "'{}' is {}, so ignore must be from 0 to {}; got {}.", spec.name,
         name_of(dtype), highest, ignore);
  }
}

void move_mask(Program& mask, const FieldSpec& spec, const Step& step) {
  if (!have_same_shape(mask.size(), step.input.size)) {
    fail(ErrorKind::shape, "'{}' is {}x{} pixels, which is not the shape of its image, {}x{}.",
         spec.name, mask.size().width, mask.size().height, step.input.size.width,
         step.input.size.height);
  }
  if (const auto* resample = std::get_if<Resample>(&step.primitive)) {
    mask.resize(resample->size, Filter::nearest, resample->antialias);
    return;
  }
  Primitive primitive = step.primitive;
  if (auto* extend = std::get_if<Extend>(&primitive)) {
    extend->border = mask_border(extend->border, spec);
  } else if (auto* warp = std::get_if<Warp>(&primitive)) {
    *warp = {warp->to_source, warp->size, Interpolation::nearest, mask_border(warp->border, spec)};
  }
  if (!std::holds_alternative<Orient>(primitive)) {
    mask.resize(step.input.size, Filter::nearest, true);
  }
  mask.append(primitive);
}

// Done whether or not anything moves, so that every sample of a batch has the same types.
void settle_types(Sample& sample, size_t field_count) {
  for (size_t field = 0; field < field_count; ++field) {
    const FieldSpec& spec = sample.schema->fields[field];
    Tensor& values = sample.fields[field].tensor;
    if (is_absent(sample.fields[field])) continue;
    if (spec.kind == FieldKind::boxes) values = checked_boxes(sample, field);
    if (spec.kind == FieldKind::keypoints) values = checked_keypoints(values, spec);
    if (spec.kind == FieldKind::mask) check_ignore(spec, sample.program(field).output().dtype);
  }
}

}  // namespace

void prepare_annotations(Schema& schema, std::string_view owner) {
  if (!first_boxes(schema, schema.fields.size())) return;
  for (FieldSpec& field : schema.fields) {
    if (field.converted_boxes) {
      fail(ErrorKind::argument,
           "{} needs '{}' as corners in pixels, so it must come before ConvertBoxes.", owner,
           field.name);
    }
    if (!field.per_object && is_named_per_object(field.name) && !field.is_string()) {
      field.per_object = true;
    }
    if (field.per_object == true || field.kind == FieldKind::boxes) field.ragged = true;
  }
}

std::vector<int> mirror_order(const std::vector<std::vector<int>>& pairs) {
  std::vector<int> order;
  for (const std::vector<int>& pair : pairs) {
    if (pair.size() != 2) {
      fail(ErrorKind::argument, "flip_pairs must be pairs of keypoints, as in [(1, 2), (3, 4)].");
    }
    for (const int point : pair) {
      while (std::ssize(order) <= point) order.push_back(static_cast<int>(order.size()));
      if (order[point] != point) fail(ErrorKind::argument, "flip_pairs names {} twice.", point);
    }
    std::swap(order[pair[0]], order[pair[1]]);
  }
  return order;
}

Tensor checked_boxes(const Sample& sample, size_t field) {
  const Tensor& boxes = sample.fields[field].tensor;
  if (boxes.shape.elements() == 0) return Tensor::allocate(DType::float32, {0, 4});
  if (boxes.shape.rank() != 2 || boxes.shape[1] != 4) {
    fail(ErrorKind::shape, "'{}' has shape {}; boxes are (count, 4).",
         sample.schema->fields[field].name, boxes.shape.to_string());
  }
  return as_float32(boxes);
}

void change_boxes(Sample& sample, size_t field_count,
                  const std::function<std::optional<Box>(const Box&)>& change) {
  const std::optional<size_t> leader = first_boxes(*sample.schema, field_count);
  for (size_t field = leader.value_or(field_count); field < field_count; ++field) {
    const FieldSpec& spec = sample.schema->fields[field];
    if (spec.kind != FieldKind::boxes) continue;
    const Tensor boxes = checked_boxes(sample, field);
    Tensor changed = Tensor::allocate(DType::float32, boxes.shape);
    std::vector<int64_t> kept;
    for (int64_t i = 0; i < boxes.shape[0]; ++i) {
      const float* from = boxes.as<float>() + 4 * i;
      if (from[2] < from[0] || from[3] < from[1]) {
        fail(ErrorKind::shape,
             "box {} of '{}' is ({}, {}, {}, {}), which is not (left, top, right, bottom). For "
             "another format, start with ops.ConvertBoxes('xyxy', source='xywh').",
             i, spec.name, from[0], from[1], from[2], from[3]);
      }
      const std::optional<Box> box = change({from[0], from[1], from[2], from[3]});
      const Box to = box.value_or(Box{});
      float* next = changed.as<float>() + 4 * i;
      for (const double edge : {to.left, to.top, to.right, to.bottom}) {
        *next++ = static_cast<float>(edge);
      }
      if (box) kept.push_back(i);
    }
    // Further boxes of the same objects keep their rows, as zeros.
    const bool drops = spec.per_object != true && std::ssize(kept) < boxes.shape[0];
    sample.fields[field].tensor = drops ? rows_of(changed, kept) : changed;
    if (field == leader) keep_objects(sample, field_count, kept, boxes.shape[0]);
  }
}

void move_annotations(std::span<const Step> steps, Sample& sample, size_t field_count) {
  settle_types(sample, field_count);
  for (const Step& step : steps) {
    const std::optional<Motion> motion = Motion::of(step);
    if (!motion) continue;
    change_boxes(sample, field_count, [&](const Box& box) { return motion->move(box); });
    for (size_t field = 0; field < field_count; ++field) {
      const FieldSpec& spec = sample.schema->fields[field];
      Field& annotation = sample.fields[field];
      if (is_absent(annotation)) continue;
      if (spec.kind == FieldKind::mask) move_mask(sample.program(field), spec, step);
      if (spec.kind == FieldKind::keypoints) {
        annotation.tensor = moved_keypoints(annotation.tensor, spec, *motion);
      }
    }
  }
}

std::optional<Size> frame_of(Sample& sample, size_t field_count) {
  std::optional<size_t> mask;
  for (size_t field = 0; field < field_count; ++field) {
    const FieldSpec& spec = sample.schema->fields[field];
    if (spec.is_image()) return sample.program(field).size();
    if (!mask && spec.is_raster() && !is_absent(sample.fields[field])) mask = field;
  }
  return mask ? std::optional(sample.program(*mask).size()) : std::nullopt;
}

bool have_same_shape(Size first, Size second) {
  if (first.area() > second.area()) std::swap(first, second);
  // Some scale must take the larger to within a pixel of the smaller on both axes.
  const auto scale = [](int to, int from) { return static_cast<double>(to) / from; };
  return std::max(scale(first.width - 1, second.width), scale(first.height - 1, second.height)) <=
         std::min(scale(first.width + 1, second.width), scale(first.height + 1, second.height));
}

}  // namespace stoker
