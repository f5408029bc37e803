#include "op/bound_op.h"

#include "sample/annotations.h"
#include "sample/left_behind.h"

namespace stoker {

BoundOp BoundOp::bind(std::shared_ptr<Operation> operation, Value description, Schema& schema) {
  BoundOp bound{.description = std::move(description), .fields_before = schema.fields.size()};
  for (size_t field = 0; field < schema.fields.size(); ++field) {
    const FieldSpec& spec = schema.fields[field];
    // A format's "label" may be a mask too.
    const bool is_label = spec.kind == FieldKind::label && spec.origin != KindOrigin::user &&
                          spec.type.shape != Shape();
    if (is_label || (spec.origin == KindOrigin::guess && spec.kind != FieldKind::text))
      bound.guessed.push_back(field);
  }
  Binding binding{schema};
  operation->bind(binding);
  bound.operation = std::move(operation);
  bound.effects = std::move(binding.effects);
  if (!bound.effects.changes_all_images) bound.guessed.clear();
  return bound;
}

void BoundOp::apply(OpContext& context) const {
  Sample& sample = *context.sample;
  // Whether or not the op is drawn, so that every sample of a batch has the same types.
  if (effects.plans_images) open_rasters(sample, fields_before);
  if (is_first_to_move) check_boxes_are_pixels(sample, fields_before);
  for (const size_t field : guessed) {
    check_not_left_behind(sample, field, fields_before, effects.moves_sample,
                          effects.calls_host ? "the transform" : name());
  }
  operation->apply(context);
}

}  // namespace stoker
