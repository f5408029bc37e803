#include "sample/annotations.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/fail.h"
#include "base/text.h"
#include "sample/inference.h"

namespace stoker {
namespace {

Tensor rows_of(const Tensor& tensor, const std::vector<int64_t>& rows) {
  Tensor kept =
      Tensor::allocate(tensor.dtype, tensor.shape.without_leading().with_leading(std::ssize(rows)));
  for (size_t i = 0; i < rows.size(); ++i) {
    const Tensor row = tensor.row(rows[i]);
    std::copy_n(row.data, row.size_in_bytes(), kept.data + i * row.size_in_bytes());
  }
  return kept;
}

// A source that declares its fields has also said which of them have a row for each box.
bool may_be_per_object(const FieldSpec& spec, const Shape& shape) {
  if (spec.is_image() || spec.is_string() || spec.kind == FieldKind::boxes) return false;
  if (spec.is_annotation()) return shape.rank() == 3;
  return spec.origin != KindOrigin::source || spec.kind == FieldKind::label;
}

void keep_objects(Sample& sample, size_t field_count, const std::vector<int64_t>& kept,
                  int64_t count) {
  const bool drops = std::ssize(kept) < count;
  check_object_rows(sample, field_count, count, drops ? "a box was dropped" : "");
  for (size_t field = 0; drops && field < field_count; ++field) {
    Field& values = sample.fields[field];
    if (sample.schema->fields[field].per_object == true && values.has_value()) {
      values.tensor = rows_of(values.tensor, kept);
    }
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

void check_ignore(const FieldSpec& spec, DType dtype) {
  if (!spec.ignore || is_floating(dtype)) return;
  const bool is_signed = dtype >= DType::int8;
  const int bits =
      dtype == DType::boolean ? 1 : 8 * static_cast<int>(std::min<size_t>(size_of(dtype), 4));
  const int64_t highest = (int64_t{1} << (bits - (is_signed ? 1 : 0))) - 1;
  const int64_t lowest = is_signed ? -highest - 1 : 0;
  if (*spec.ignore < lowest || *spec.ignore > highest) {
    fail(ErrorKind::shape, "'{}' is {}, so ignore must be from {} to {}; got {}.", spec.name,
         name_of(dtype), lowest, highest, *spec.ignore);
  }
}

// A box describes an object once, so its mask is never reflected or repeated as the image may be.
Border mask_border(const Border& of_image, const FieldSpec& spec, DType dtype, DType word) {
  if (spec.per_object == true) return Border::constant(0);
  alignas(8) std::array<std::byte, 16> value{};
  if (dtype < DType::complex64) store_number(spec.ignore.value_or(0), dtype, value.data());
  Border border{of_image.mode};
  for (int c = 0; c < kMaxChannels; ++c) {
    border.fill[c] =
        load_element(value.data(), word, c % static_cast<int>(size_of(dtype) / size_of(word)));
  }
  return border;
}

void move_mask(Sample& sample, size_t field, const Instruction& instruction) {
  const FieldSpec& spec = sample.schema->fields[field];
  Program& mask = sample.program(field);
  const DType dtype = rendered_dtype(sample.fields[field], spec.kind);
  if (!have_same_shape(mask.size(), instruction.input.size)) {
    fail(ErrorKind::shape, "'{}' is {}x{} pixels, which is not the shape of its image, {}x{}.",
         spec.name, mask.size().width, mask.size().height, instruction.input.size.width,
         instruction.input.size.height);
  }
  if (const auto* resample = std::get_if<Resample>(&instruction.primitive)) {
    mask.resize(resample->size, Filter::nearest, resample->antialias);
    return;
  }
  Primitive primitive = instruction.primitive;
  if (auto* extend = std::get_if<Extend>(&primitive)) {
    extend->border = mask_border(extend->border, spec, dtype, mask.output().dtype);
  } else if (auto* warp = std::get_if<Warp>(&primitive)) {
    *warp = {warp->to_source, warp->size, Interpolation::nearest,
             mask_border(warp->border, spec, dtype, mask.output().dtype)};
  } else if (auto* displace = std::get_if<Displace>(&primitive)) {
    // The image may be rendered, and drop its attachments, before the mask is.
    const std::span offsets(displace->attachment.as<float>(),
                            2 * static_cast<size_t>(displace->grid.area()));
    *displace = {mask.attach(offsets), displace->grid, Interpolation::nearest,
                 mask_border(displace->border, spec, dtype, mask.output().dtype)};
  }
  if (!std::holds_alternative<Orient>(primitive)) {
    mask.resize(instruction.input.size, Filter::nearest, true);
  }
  mask.append(primitive);
}

}  // namespace

void open_rasters(Sample& sample, size_t field_count) {
  for (size_t field = 0; field < field_count; ++field) {
    const FieldSpec& spec = sample.schema->fields[field];
    Field& value = sample.fields[field];
    if (!value.has_value()) continue;
    if (spec.is_raster()) {
      const Program& program = sample.program(field);
      if (!value.history) value.history = GeometryHistory::starting_after(program);
    }
    if (spec.kind == FieldKind::mask) check_ignore(spec, rendered_dtype(value, spec.kind));
    if (spec.kind == FieldKind::boxes) value.tensor = checked_boxes(sample, field);
    if (spec.kind == FieldKind::keypoints) value.tensor = checked_keypoints(value.tensor, spec);
  }
}

void prepare_annotations(Schema& schema, std::string_view mover) {
  if (!schema.first_of(FieldKind::boxes)) return;
  for (FieldSpec& field : schema.fields) {
    if (field.converted_boxes && !mover.empty()) {
      fail(ErrorKind::argument,
           "{} needs '{}' as corners in pixels, so it must come before ConvertBoxes.", mover,
           field.name);
    }
    if (!field.per_object && is_named_per_object(field.name) && !field.is_string()) {
      field.per_object = true;
    }
    if (field.per_object == true || field.kind == FieldKind::boxes) field.ragged = true;
  }
}

void check_object_rows(const Sample& sample, size_t field_count, int64_t count,
                       std::string_view changes) {
  for (size_t field = 0; field < field_count; ++field) {
    const FieldSpec& spec = sample.schema->fields[field];
    const Shape& shape = sample.fields[field].tensor.shape;
    const bool has_row_each = shape.rank() > 0 && shape[0] == count;
    if (!changes.empty() && has_row_each && !spec.per_object && may_be_per_object(spec, shape)) {
      fail(ErrorKind::shape,
           "{1}, and '{0}' has as many rows as there are boxes. Say whether they belong together, "
           "with annotations(per_object=['{0}']) or per_object=[].",
           spec.name, changes);
    }
    if (spec.per_object == true && sample.fields[field].has_value() && !has_row_each) {
      fail(ErrorKind::shape,
           "there are {} boxes, but '{}' has shape {}. If it has no row for each box, name the "
           "fields that do with annotations(per_object=[...]).",
           count, spec.name, shape.to_string());
    }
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
  const std::optional<size_t> leader = sample.schema->first_of(FieldKind::boxes);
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

void move_annotations(std::span<const Instruction> instructions, Sample& sample, size_t field_count,
                      std::span<const size_t> chosen) {
  const std::vector<FieldSpec>& specs = sample.schema->fields;
  const bool has_boxes = std::ranges::any_of(
      chosen, [&](size_t field) { return specs[field].kind == FieldKind::boxes; });
  for (const Instruction& instruction : instructions) {
    const std::optional<Motion> motion = Motion::of(instruction);
    if (!motion) continue;
    if (has_boxes)
      change_boxes(sample, field_count, [&](const Box& box) { return motion->move(box); });
    for (const size_t field : chosen) {
      const FieldSpec& spec = specs[field];
      Tensor& values = sample.fields[field].tensor;
      if (!sample.fields[field].has_value()) continue;
      if (spec.kind == FieldKind::mask) move_mask(sample, field, instruction);
      if (spec.kind == FieldKind::keypoints)
        values = moved_keypoints(checked_keypoints(values, spec), spec, *motion);
    }
  }
}

std::optional<size_t> leading_raster(const Sample& sample, size_t field_count) {
  std::optional<size_t> mask;
  for (size_t field = 0; field < field_count; ++field) {
    const FieldSpec& spec = sample.schema->fields[field];
    if (!spec.is_raster() || !sample.fields[field].has_value()) continue;
    if (spec.is_image()) return field;
    if (!mask) mask = field;
  }
  return mask;
}

std::optional<Size> frame_of(Sample& sample, size_t field_count) {
  const std::optional<size_t> field = leading_raster(sample, field_count);
  return field ? std::optional(sample.program(*field).size()) : std::nullopt;
}

bool have_same_shape(Size first, Size second) {
  if (first.area() > second.area()) std::swap(first, second);
  // Some scale must take the larger to within a pixel of the smaller on both axes.
  const auto scale = [](int to, int from) { return static_cast<double>(to) / from; };
  return std::max(scale(first.width - 1, second.width), scale(first.height - 1, second.height)) <=
         std::min(scale(first.width + 1, second.width), scale(first.height + 1, second.height));
}

}  // namespace stoker
