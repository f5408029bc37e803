#include "op/multi/partners.h"

#include <algorithm>

#include "sample/annotations.h"
#include "sample/inference.h"

namespace stoker {
namespace {

// Without boxes, masks or keypoints can show that the samples have objects.
void find_objects_without_boxes(Schema& schema) {
  const auto shows_objects = [](const FieldSpec& field) {
    return field.is_annotation() && field.per_object.value_or(is_named_per_object(field.name));
  };
  if (std::ranges::none_of(schema.fields, shows_objects)) return;
  for (FieldSpec& field : schema.fields) {
    if (!field.per_object && is_named_per_object(field.name) && !field.is_string()) {
      field.per_object = true;
    }
  }
}

[[noreturn]] void refuse_to_join(const FieldSpec& spec, const Tensor& first, const Tensor& second) {
  fail(ErrorKind::shape, "cannot combine '{}' of two samples: one is {} {}, and the other {} {}.",
       spec.name, name_of(first.dtype), first.shape.to_string(), name_of(second.dtype),
       second.shape.to_string());
}

Tensor concatenated(const std::vector<const Tensor*>& parts, const FieldSpec& spec) {
  // An image with no objects may give a tensor of any shape and type.
  const auto filled =
      std::ranges::find_if(parts, [](const Tensor* part) { return part->shape.elements() > 0; });
  if (filled == parts.end()) return *parts.front();
  const Tensor& model = **filled;
  int64_t rows = 0;
  for (const Tensor* part : parts) {
    if (part->shape.elements() == 0) continue;
    if (part->shape.rank() == 0 || part->dtype != model.dtype ||
        part->shape.without_leading() != model.shape.without_leading()) {
      refuse_to_join(spec, model, *part);
    }
    rows += part->shape[0];
  }
  Tensor joined = Tensor::allocate(model.dtype, model.shape.without_leading().with_leading(rows));
  std::byte* next = joined.data;
  for (const Tensor* part : parts) next = std::copy_n(part->data, part->size_in_bytes(), next);
  return joined;
}

}  // namespace

void PartnerFields::bind(Binding& binding, int partners, std::optional<Size> size) {
  if (binding.chosen) {
    fail(ErrorKind::argument, "{} combines whole samples, so it cannot be limited by fields=.",
         binding.owner);
  }
  *this = {};
  owner_ = binding.owner;
  Schema& schema = binding.schema;
  if (!schema.first_of(FieldKind::boxes)) find_objects_without_boxes(schema);
  targets_.bind(binding, size ? ImageEffect::resizes : ImageEffect::moves,
                [&](const ImageForm& /*input*/, ImageForm& output) {
                  if (size) output.size = size;
                });
  binding.effects.partners = std::max(binding.effects.partners, partners);
  count_ = schema.fields.size();
  for (size_t field = 0; field < count_; ++field) {
    const FieldSpec& spec = schema.fields[field];
    const bool is_mask = spec.kind == FieldKind::mask;
    if (is_mask) masks_.push_back(field);
    if (spec.is_image()) {
      images_.push_back(field);
    } else if (spec.per_object == true || (spec.is_annotation() && !is_mask)) {
      per_object_.push_back(field);
      FieldSpec& joined = binding.write(field, true);
      joined.type.shape.reset();
      joined.ragged = true;
    } else if (is_mask) {
      class_masks_.push_back(field);
    }
  }
  if (images_.empty()) fail(ErrorKind::argument, "{}: the samples have no image.", owner_);
}

void PartnerFields::move(const OpContext& context, Sample& sample,
                         const std::function<void(Program&)>& change) const {
  OpContext own = context;
  own.sample = &sample;
  targets_.apply(own, [&](OpContext& /*draws*/, Program& program) { change(program); });
}

void PartnerFields::render_masks(const OpContext& context, Sample& sample) const {
  std::vector<size_t> masks = masks_;
  std::erase_if(masks, [&](size_t mask) { return !sample.fields[mask].has_value(); });
  if (masks.empty()) return;
  const Size size = sample.program(images_.front()).size();
  for (const size_t mask : masks) sample.program(mask).resize(size, Filter::nearest, true);
  const auto render = [&] { context.services->render(sample, masks); };
  if (&sample == context.sample) return render();
  naming_errors([&] { return "its partner " + context.services->path_of(sample.index); }, render);
}

void PartnerFields::join_objects(Sample& sample, std::span<Sample> others) const {
  if (const std::optional<size_t> boxes = sample.schema->first_of(FieldKind::boxes)) {
    const std::string change = owner_ + " adds boxes";
    check_object_rows(sample, count_, sample.fields[*boxes].tensor.shape[0], change);
    for (const Sample& other : others) {
      check_object_rows(other, count_, other.fields[*boxes].tensor.shape[0], "");
    }
  }
  for (const size_t field : per_object_) {
    Field& own = sample.fields[field];
    if (!own.has_value()) continue;
    std::vector<const Tensor*> parts = {&own.tensor};
    for (const Sample& other : others) parts.push_back(&other.fields[field].tensor);
    own = {.tensor = concatenated(parts, sample.schema->fields[field])};
  }
}

std::vector<ImageView> PartnerFields::planes(Sample& sample, size_t field) {
  sample.program(field);  // which decides whether a third axis counts masks or channels
  const Field& mask = sample.fields[field];
  std::vector<ImageView> views;
  for (int64_t i = 0; i < frame_count(mask, FieldKind::mask); ++i) {
    views.push_back(frame_view(mask, FieldKind::mask, i));
  }
  return views;
}

std::vector<ImageView> PartnerFields::writable_planes(Sample& sample, size_t field) {
  Tensor& mask = sample.fields[field].tensor;
  mask = Tensor::copy_of(mask.dtype, mask.shape, mask.data);
  return planes(sample, field);
}

std::vector<ImageView> PartnerFields::planes_like(const Sample& model, Sample& sample,
                                                  size_t field) {
  const Tensor& wanted = model.fields[field].tensor;
  const Tensor& own = sample.fields[field].tensor;
  if (own.dtype != wanted.dtype || own.shape != wanted.shape) {
    refuse_to_join(sample.schema->fields[field], wanted, own);
  }
  return planes(sample, field);
}

}  // namespace stoker
