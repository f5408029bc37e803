#include "sample/schema.h"

#include "base/fail.h"
#include "base/lists.h"
#include "base/text.h"

namespace stoker {

FieldSpec FieldSpec::of_files(std::string name, FieldKind kind, const DecodeOptions& decode) {
  return {.name = std::move(name), .kind = kind, .type = decode.type(kind), .decode = decode};
}

FieldSpec FieldSpec::of_labels(std::string name, ClassNames classes) {
  return {.name = std::move(name),
          .kind = FieldKind::label,
          .type = FieldType::scalar(DType::int64),
          .classes = std::move(classes)};
}

const ClassNames& Schema::classes() const {
  const auto has_names = [](const FieldSpec& field) { return !field.classes.empty(); };
  return fields[position_of(true, fields, has_names).value_or(0)].classes;
}

FieldSpec& Schema::field_for_classes() {
  for (const char* name : {"label", "labels", "class_labels", "cls", "classes", "category_id"}) {
    if (const std::optional<size_t> found = find(name)) return fields[*found];
  }
  for (FieldSpec& field : fields) {
    if (field.kind == FieldKind::label || field.kind == FieldKind::mask) return field;
  }
  return fields.front();
}

std::optional<size_t> Schema::find(std::string_view name) const {
  return position_of(name, fields, &FieldSpec::name);
}

std::optional<size_t> Schema::first_of(FieldKind kind) const {
  return position_of(kind, fields, &FieldSpec::kind);
}

size_t Schema::require(std::string_view name, std::string_view owner) const {
  if (const std::optional<size_t> found = find(name)) return *found;
  auto known = mapped(fields, &FieldSpec::name);
  fail(ErrorKind::argument, "{}: the samples have no field '{}'; they have {}.{}", owner, name,
       join(known), suggestion(name, known));
}

size_t Schema::add(FieldSpec field, std::string_view owner) {
  if (find(field.name)) {
    fail(ErrorKind::argument, "{}: the samples already have a field '{}'.", owner, field.name);
  }
  fields.push_back(std::move(field));
  return fields.size() - 1;
}

}  // namespace stoker
