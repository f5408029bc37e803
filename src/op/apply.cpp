#include "op/apply.h"

namespace stoker {

void apply_op(const Operation& operation, uint64_t key, Sample& sample, size_t field_count) {
  if (operation.level() == OpLevel::sample) {
    Rng rng(key);
    operation.apply(rng, sample);
    return;
  }
  for (size_t field = 0; field < field_count; ++field) {
    if (!sample.schema->fields[field].has_layout()) continue;
    Rng rng(key);
    operation.plan(rng, sample.program(field));
  }
}

}  // namespace stoker
