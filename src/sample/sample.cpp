#include "sample/sample.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/elements.h"
#include "base/fail.h"
#include "base/memory/strided.h"
#include "base/text.h"
#include "sample/annotations.h"
#include "sample/inference.h"

namespace stoker {
namespace {

// An image's tensor is [frames,] height, width [, channels].
struct ImageAxes {
  bool has_frames;
  bool has_channels;
};

Size size_at(const Shape& shape, int axis) {
  return {static_cast<int>(shape[axis + 1]), static_cast<int>(shape[axis])};
}

int words_in(DType dtype) { return static_cast<int>(size_of(dtype) / size_of(mask_word(dtype))); }

ImageAxes axes_of(const Field& field, FieldKind kind) {
  const bool is_mask = kind == FieldKind::mask;
  const bool is_clip = kind == FieldKind::clip;
  if (field.deferred) return {is_clip || field.deferred->frames() > 1, !is_mask};
  const Shape& shape = field.tensor.shape;
  const int extra_axes = shape.rank() - (is_clip ? 3 : 2);
  if (extra_axes < 0 || extra_axes > 1) {
    fail(ErrorKind::shape, "the {} has shape {}; expected {}.", name_of(kind), shape.to_string(),
         is_mask   ? "(height, width), (count, height, width) or (height, width, channels)"
         : is_clip ? "(frames, height, width, channels)"
                   : "(height, width) or (height, width, channels)");
  }
  if (!is_mask || extra_axes == 0) return {is_clip, extra_axes == 1};
  // Sample::program() decided what a mask's third axis is.
  const bool has_channels =
      field.program && field.program->input().size == size_at(shape, 0) &&
      field.program->input().channels == shape[2] * words_in(field.tensor.dtype);
  return {!has_channels, has_channels};
}

// Whether a mask of three axes is (height, width, channels), and not a stack of masks.
bool has_channels_last(Sample& sample, size_t field) {
  const Shape& shape = sample.fields[field].tensor.shape;
  if (shape.rank() != 3 || sample.schema->fields[field].per_object == true) return false;
  for (size_t other = 0; other < sample.fields.size(); ++other) {
    if (!sample.schema->fields[other].is_image() || !sample.fields[other].has_value()) continue;
    const Size image = sample.program(other).size();
    if (size_at(shape, 0) == image || size_at(shape, 1) == image) return size_at(shape, 1) != image;
    return have_same_shape(size_at(shape, 0), image) && !have_same_shape(size_at(shape, 1), image);
  }
  return shape[2] <= 4 && shape[0] > 4;
}

ImageType type_of_pixels(const Field& field, FieldKind kind) {
  const ImageView frame = frame_view(field, kind, 0);
  if (frame.size.area() == 0 || frame.channels < 1) {
    fail(ErrorKind::shape, "the {} has shape {}; it needs at least one pixel and one channel.",
         name_of(kind), field.tensor.shape.to_string());
  }
  return ImageType::of(frame.size, frame.channels, frame.dtype);
}

}  // namespace

void Field::add_file(Tensor file) {
  if (!deferred) deferred = std::make_shared<EncodedImages>();
  dynamic_cast<EncodedImages&>(*deferred).add(std::move(file));
}

void Field::set_integer(int64_t value) {
  std::memcpy(scalar.data(), &value, sizeof(value));
  tensor = {DType::int64, {}, scalar.data(), nullptr};
}

void Field::set_text(std::string_view text) {
  tensor = Tensor::copy_of(DType::uint8, {std::ssize(text)}, text.data());
}

void Field::set_pixels(Tensor pixels, FieldKind kind) {
  const std::optional<Program> before = std::exchange(program, std::nullopt);
  if (before && history) {
    history->follow(*before);
    history->instructions_seen = 0;
  }
  deferred.reset();
  tensor = std::move(pixels);
  if (!before || kind == FieldKind::mask || !is_pixel_type(tensor.dtype)) return;
  ImageType type = type_of_pixels(*this, kind);
  if (type.dtype == before->output().dtype) type.white = before->output().white;
  program.emplace(type).set_layout(before->layout());
}

void Sample::start(const Schema& own_schema, int64_t own_index) {
  release_values();
  schema = &own_schema;
  fields.resize(own_schema.fields.size());
  index = own_index;
  ops_done = 0;
}

void Sample::release_values() {
  if (std::exchange(schema, nullptr) == nullptr) return;
  static const Tensor kEmpty;  // Copying it is several times as quick as clearing one.
  for (Field& field : fields) {
    field.tensor = kEmpty;
    field.deferred.reset();
    field.program.reset();
    field.history.reset();
  }
}

Program& Sample::program(size_t field) {
  Field& image = fields[field];
  const FieldSpec& spec = schema->fields[field];
  if (image.program) return *image.program;
  if (image.deferred) return image.program.emplace(image.deferred->open(spec.decode));
  const Tensor& pixels = image.tensor;
  if (spec.kind == FieldKind::mask && has_channels_last(*this, field)) {
    const int channels = static_cast<int>(pixels.shape[2]) * words_in(pixels.dtype);
    return image.program.emplace(
        ImageType::of(size_at(pixels.shape, 0), channels, mask_word(pixels.dtype)));
  }
  // Planes of a type that ops do not take stay as they are until an op needs them.
  if (spec.kind == FieldKind::image && !is_pixel_type(pixels.dtype) &&
      has_planar_shape(pixels.shape)) {
    set_planes(field, as_float32(pixels));
    return *image.program;
  }
  if (spec.is_image() && !is_pixel_type(pixels.dtype)) image.tensor = as_float32(pixels);
  return image.program.emplace(type_of_pixels(image, spec.kind));
}

Tensor Sample::new_tensor(size_t field, DType dtype, const Shape& shape) const {
  std::byte* row = placer != nullptr ? placer->place(*this, field, dtype, shape) : nullptr;
  return row != nullptr ? Tensor{dtype, shape, row, nullptr} : Tensor::allocate(dtype, shape);
}

void Sample::set_planes(size_t field, const Tensor& planes) {
  StridedArray turned = StridedArray::of(planes);
  turned.shape = {1, planes.shape[1], planes.shape[2], planes.shape[0]};
  turned.strides = {0, turned.strides[1], turned.strides[2], turned.strides[0]};
  Tensor pixels = Tensor::allocate(planes.dtype, turned.shape.without_leading());
  turned.copy_rows(0, 1, 1, pixels.data);
  fields[field].set_pixels(std::move(pixels), FieldKind::image);
  program(field).set_layout(Layout::nchw);
}

void Sample::assign(size_t field, const Value& value) {
  const FieldSpec& spec = schema->fields[field];
  const Tensor* tensor = value.tensor();
  if (spec.kind == FieldKind::text && value.text() != nullptr) {
    fields[field].set_text(*value.text());
  } else if (tensor == nullptr || spec.kind == FieldKind::text) {
    fail(ErrorKind::shape, "the field '{}' holds {}, but got {}.", spec.name,
         spec.kind == FieldKind::text ? "text" : "numbers", value.to_string());
  } else if (!spec.is_raster()) {
    fields[field].tensor = *tensor;
  } else if (tensor->shape.rank() == 1 && tensor->dtype == DType::uint8) {
    fields[field] = {};
    fields[field].add_file(*tensor);
  } else {
    fields[field].set_pixels(*tensor, spec.kind);
  }
}

int64_t frame_count(const Field& field, FieldKind kind) {
  if (field.deferred) return field.deferred->frames();
  return axes_of(field, kind).has_frames ? field.tensor.shape[0] : 1;
}

ImageView frame_view(const Field& field, FieldKind kind, int64_t frame) {
  const ImageAxes axes = axes_of(field, kind);
  const Shape& shape = field.tensor.shape;
  const int first = axes.has_frames ? 1 : 0;
  const Size size = size_at(shape, first);
  const int channels = axes.has_channels ? static_cast<int>(shape[first + 2]) : 1;
  const DType dtype = field.tensor.dtype;
  ImageView view =
      kind == FieldKind::mask
          ? ImageView::dense(field.tensor.data, size, channels * words_in(dtype), mask_word(dtype))
          : ImageView::dense(field.tensor.data, size, channels, dtype);
  view.data += frame * size.height * view.stride;
  return view;
}

DType rendered_dtype(const Field& field, FieldKind kind) {
  const bool keeps_type = !field.program || (kind == FieldKind::mask && !field.deferred);
  return keeps_type ? field.tensor.dtype : field.program->output().dtype;
}

Shape rendered_shape(const Field& field, FieldKind kind) {
  if (!field.program) return field.tensor.shape;
  const ImageAxes axes = axes_of(field, kind);
  const ImageType& type = field.program->output();
  const bool is_planar = field.program->layout() == Layout::nchw && kind != FieldKind::mask;
  Shape shape;
  if (axes.has_frames) shape.push_back(frame_count(field, kind));
  if (is_planar) shape.push_back(type.channels);
  shape.push_back(type.size.height);
  shape.push_back(type.size.width);
  const bool is_in_words = kind == FieldKind::mask && !field.deferred;
  const int channels = type.channels / (is_in_words ? words_in(field.tensor.dtype) : 1);
  if (!is_planar && (axes.has_channels || channels > 1)) shape.push_back(channels);
  return shape;
}

}  // namespace stoker
