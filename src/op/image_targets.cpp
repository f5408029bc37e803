#include "op/image_targets.h"

#include <algorithm>

#include "base/fail.h"
#include "base/lists.h"
#include "base/text.h"
#include "sample/annotations.h"
#include "sample/value_range.h"
#include "storage/video_names.h"

namespace stoker {
namespace {

int first_pixel_axis(const FieldSpec& image) { return image.kind == FieldKind::clip ? 1 : 0; }

ImageForm form_of(const FieldSpec& image) {
  const FieldType& type = image.type;
  ImageForm form{.dtype = type.dtype, .is_normalized = image.is_normalized};
  if (type.dtype && !is_pixel_type(*type.dtype)) form.dtype = DType::float32;
  const int axis = first_pixel_axis(image);
  if (type.extent(axis) > 0 && type.extent(axis + 1) > 0) {
    form.size = {static_cast<int>(type.extent(axis + 1)), static_cast<int>(type.extent(axis))};
  }
  if (type.shape && type.shape->rank() == axis + 2) form.channels = 1;
  if (type.extent(axis + 2) > 0) form.channels = static_cast<int>(type.extent(axis + 2));
  return form;
}

void declare_form(const ImageForm& form, FieldSpec& image) {
  image.type.dtype = form.dtype;
  image.is_normalized = form.is_normalized;
  const int axis = first_pixel_axis(image);
  if (!image.type.shape || image.type.shape->rank() < axis + 2) return;
  Shape& shape = *image.type.shape;
  shape[axis] = form.size ? form.size->height : FieldType::kUnknown;
  shape[axis + 1] = form.size ? form.size->width : FieldType::kUnknown;
  if (shape.rank() == axis + 2 && form.channels != 1) shape.push_back(0);
  if (shape.rank() > axis + 2) shape[axis + 2] = form.channels.value_or(FieldType::kUnknown);
}

[[noreturn]] void refuse_without_image(const Binding& binding) {
  for (const FieldSpec& field : binding.schema.fields) {
    if (!field.is_string() || !is_named_video(field.name)) continue;
    fail(
        ErrorKind::argument,
        "{}: the samples have no image, but '{}' seems to hold videos. Take clips from them first, "
        "as in stoker.videos(pipeline, frames=8, field='{}').",
        binding.owner, field.name, field.name);
  }
  auto kinds = mapped(binding.schema.fields, [](const FieldSpec& field) {
    return fmt::format("'{}' ({})", field.name, name_of(field.kind));
  });
  fail(ErrorKind::argument,
       "{}: the samples have no image; their fields are {}. If one is an image, open the source "
       "with kinds={{'{}': 'image'}}. An image of more than 16 channels must have them last. "
       "If one holds videos, use stoker.videos(pipeline, frames=8).",
       binding.owner, join(kinds), binding.schema.fields.front().name);
}

}  // namespace

void ImageTargets::choose(const Binding& binding) {
  const std::vector<FieldSpec>& fields = binding.schema.fields;
  images_.clear();
  annotations_.clear();
  owner_ = binding.owner;
  if (std::ranges::none_of(fields, &FieldSpec::is_raster)) {
    refuse_without_image(binding);
  }
  const auto is_chosen = [&](size_t field) {
    return !binding.chosen || is_among(field, *binding.chosen);
  };
  const size_t first_image = position_of(true, fields, &FieldSpec::is_image).value_or(SIZE_MAX);
  for (size_t i = 0; i < fields.size(); ++i) {
    const FieldSpec& field = fields[i];
    // Boxes and keypoints are positions in the first image, and mean nothing if it moves alone.
    const bool is_bound_to_image = !field.is_raster() && is_chosen(first_image);
    if (field.is_image() && is_chosen(i)) {
      images_.push_back(i);
    } else if (field.is_annotation() && (is_chosen(i) || is_bound_to_image)) {
      annotations_.push_back(i);
    } else if (binding.chosen && is_chosen(i)) {
      fail(ErrorKind::argument,
           "{0} works on images, but '{1}' is of kind {2}. Open the source with kinds={{'{1}': "
           "'image'}} or 'mask'.",
           binding.owner, field.name, name_of(field.kind));
    }
  }
  if (binding.chosen) {
    std::ranges::sort(images_, {}, [&](size_t i) { return std::ranges::find(*binding.chosen, i); });
  }
  field_count_ = fields.size();
}

void ImageTargets::bind(Binding& binding, ImageEffect effect,
                        const std::function<void(const ImageForm&, ImageForm&)>& infer) {
  choose(binding);
  const bool moves = effect == ImageEffect::resizes || effect == ImageEffect::moves;
  if (!moves && binding.chosen) {
    for (const size_t field : *binding.chosen) {
      if (binding.schema.fields[field].is_image()) continue;
      fail(ErrorKind::argument, "{} changes only images, but '{}' is of kind {}.", binding.owner,
           binding.schema.fields[field].name, name_of(binding.schema.fields[field].kind));
    }
  }
  prepare_annotations(binding.schema, moves ? binding.owner : "");
  binding.effects.plans_images = true;
  binding.effects.changes_all_images |= !binding.chosen;
  binding.effects.moves_sample |= moves && !binding.chosen;
  for (const size_t field : images_) {
    const ImageForm before = form_of(binding.schema.fields[field]);
    if (effect == ImageEffect::recolors && before.is_normalized) {
      fail(ErrorKind::shape, "{}: {}", binding.owner, kNeedsWhite);
    }
    ImageForm after = before;
    if (effect == ImageEffect::resizes) after.size.reset();
    infer(before, after);
    const bool reshapes = effect == ImageEffect::resizes || after.channels != before.channels;
    declare_form(after, binding.write(field, reshapes));
  }
  if (!moves) annotations_.clear();
  const bool drops_objects = std::ranges::any_of(annotations_, [&](size_t field) {
    return binding.schema.fields[field].kind == FieldKind::boxes;
  });
  for (size_t field = 0; field < field_count_; ++field) {
    if (is_among(field, annotations_) ||
        (drops_objects && binding.schema.fields[field].per_object == true)) {
      binding.write(field, true).type.shape.reset();
    }
    FieldSpec& spec = binding.schema.fields[field];
    if (spec.is_annotation() && !spec.is_raster())
      spec.type = {DType::float32};  // by open_rasters()
  }
}

void ImageTargets::apply(OpContext& context,
                         const std::function<void(OpContext&, Program&)>& plan) const {
  Sample& sample = *context.sample;
  if (images_.empty()) {
    if (annotations_.empty()) return;
    // The annotations follow a placeholder image of the first mask's size.
    const auto mask = std::ranges::find_if(annotations_, [&](size_t field) {
      return sample.schema->fields[field].is_raster() && sample.fields[field].has_value();
    });
    const std::optional<Size> frame =
        mask != annotations_.end() ? sample.program(*mask).size() : frame_of(sample, field_count_);
    if (!frame) return;
    Program imagined(ImageType::of(*frame, 3, DType::uint8));
    const Field no_pixels{};
    context.image = &no_pixels;
    context.leading_size = *frame;
    plan(context, imagined);
    context.image = nullptr;
    return move_annotations(imagined.instructions(), sample, field_count_, annotations_);
  }
  const auto plan_field = [&](OpContext& draws, size_t field) {
    Program& program = sample.program(field);
    const size_t first = program.instructions().size();
    draws.image = &sample.fields[field];
    draws.is_view = sample.schema->fields[field].view_of.has_value();
    plan(draws, program);
    const std::span<const Instruction> instructions = program.instructions();
    for (size_t i = first; is_floating(program.input().dtype) && i < instructions.size(); ++i) {
      if (needs_white(instructions[i].primitive))
        check_runs_to_white(*draws.image, instructions.first(i), owner_, kBrightestToClip,
                            "; or leave it out of this op with fields=");
    }
    return instructions.subspan(first);
  };
  context.leading_size = sample.program(images_.front()).size();
  for (const size_t field : std::span(images_).subspan(1)) {
    OpContext same_draws = context;
    plan_field(same_draws, field);
  }
  const std::span<const Instruction> instructions = plan_field(context, images_.front());
  if (!annotations_.empty()) move_annotations(instructions, sample, field_count_, annotations_);
}

}  // namespace stoker
