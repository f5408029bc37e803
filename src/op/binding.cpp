#include "op/binding.h"

#include "base/fail.h"

namespace stoker {

size_t Binding::single_field(std::string_view name) const {
  if (!chosen) {
    // An op that works on "image" by default takes the clip where that is all there is.
    const std::optional<size_t> clip = schema.first_of(FieldKind::clip);
    return clip && name == "image" && !schema.find(name) ? *clip : schema.require(name, owner);
  }
  if (chosen->size() != 1) {
    fail(ErrorKind::argument, "{} works on one field, but fields names {}.", owner, chosen->size());
  }
  return chosen->front();
}

size_t Binding::read(size_t field) { return effects.reads.emplace_back(field); }

FieldSpec& Binding::write(size_t field, bool reshapes) {
  FieldSpec& spec = schema.fields[effects.writes.emplace_back(field)];
  spec.changed_by = owner;
  if (reshapes) spec.reshaped_by = owner;
  return spec;
}

size_t Binding::add(FieldSpec field) {
  if (may_be_skipped) {
    fail(ErrorKind::argument, "{} adds the field '{}', so it must be applied to every sample.",
         owner, field.name);
  }
  const size_t added = schema.add(std::move(field), owner);
  write(added, true);
  return added;
}

void Binding::weaken(const std::vector<FieldSpec>& other) {
  for (size_t i = 0; i < other.size(); ++i) {
    FieldSpec& field = schema.fields[i];
    field.type = field.type.common_with(other[i].type);
    field.is_normalized &= other[i].is_normalized;
    field.ragged |= other[i].ragged;
    if (!field.per_object) field.per_object = other[i].per_object;
    if (other[i].origin == KindOrigin::guess) field.origin = KindOrigin::guess;
    if (field.changed_by.empty()) field.changed_by = other[i].changed_by;
    if (field.reshaped_by.empty()) field.reshaped_by = other[i].reshaped_by;
  }
}

}  // namespace stoker
