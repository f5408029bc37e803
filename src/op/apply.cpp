#include "op/apply.h"

#include "sample/annotations.h"

namespace stoker {
namespace {

bool is_annotated(const Schema& schema, size_t field_count) {
  for (size_t field = 0; field < field_count; ++field) {
    if (schema.fields[field].is_annotation()) return true;
  }
  return false;
}

// With no image to lead them, the annotations follow an imagined one of the first mask's size.
void move_without_image(const Operation& operation, uint64_t key, Sample& sample,
                        size_t field_count) {
  if (const std::optional<Size> frame = frame_of(sample, field_count)) {
    Program imagined(ImageType::of(*frame, 3, DType::uint8));
    Rng rng(key);
    operation.plan(rng, imagined);
    move_annotations(imagined.steps(), sample, field_count);
  }
}

}  // namespace

void apply_op(const Operation& operation, uint64_t key, Sample& sample, size_t field_count) {
  if (operation.level() == OpLevel::sample) {
    Rng rng(key);
    operation.apply(rng, sample);
    return;
  }
  bool needs_leader = is_annotated(*sample.schema, field_count);
  for (size_t field = 0; field < field_count; ++field) {
    if (!sample.schema->fields[field].is_image()) continue;
    Program& program = sample.program(field);
    const size_t steps_before = program.steps().size();
    Rng rng(key);
    operation.plan(rng, program);
    if (needs_leader) move_annotations(program.steps().subspan(steps_before), sample, field_count);
    needs_leader = false;
  }
  if (needs_leader) move_without_image(operation, key, sample, field_count);
}

}  // namespace stoker
