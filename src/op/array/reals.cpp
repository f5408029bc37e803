#include "op/array/reals.h"

#include "base/lists.h"
#include "base/text.h"

namespace stoker {

std::vector<size_t> array_fields(Binding& binding, const std::vector<std::string>& names) {
  const Schema& schema = binding.schema;
  auto fields =
      mapped(names, [&](const std::string& name) { return schema.require(name, binding.owner); });
  if (fields.empty() && binding.chosen) fields = *binding.chosen;
  for (size_t i = 0; fields.empty() && i < schema.fields.size(); ++i) {
    if (schema.fields[i].kind == FieldKind::array && schema.fields[i].selected) fields.push_back(i);
  }
  if (fields.empty())
    fail(ErrorKind::argument, "{}: the samples have no field of arrays.", binding.owner);
  for (const size_t field : fields) {
    const FieldSpec& spec = schema.fields[binding.read(field)];
    if (spec.kind == FieldKind::array || spec.kind == FieldKind::label) continue;
    fail(ErrorKind::argument, "{} works on arrays, but the field '{}' is of kind {}.",
         binding.owner, spec.name, name_of(spec.kind));
  }
  return fields;
}

std::vector<size_t> bind_reals(Binding& binding, const std::vector<std::string>& names) {
  std::vector<size_t> fields = array_fields(binding, names);
  for (const size_t field : fields) {
    std::optional<DType>& dtype = binding.write(field, false).type.dtype;
    if (dtype && dtype != DType::float64) dtype = DType::float32;
  }
  return fields;
}

}  // namespace stoker
