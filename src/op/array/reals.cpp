#include "op/array/reals.h"

#include <algorithm>

#include "base/half.h"
#include "base/text.h"

namespace stoker {
namespace {

template <class T>
Tensor converted_to_float(const Tensor& values) {
  Tensor reals = Tensor::allocate(DType::float32, values.shape);
  std::transform(values.as<T>(), values.as<T>() + values.shape.elements(), reals.as<float>(),
                 [](T value) { return static_cast<float>(value); });
  return reals;
}

}  // namespace

std::vector<size_t> array_fields(Binding& binding, const std::vector<std::string>& names) {
  const Schema& schema = binding.schema;
  std::vector<size_t> fields;
  fields.reserve(names.size());
  for (const std::string& name : names) fields.push_back(schema.require(name, binding.owner));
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

Tensor as_reals(Tensor values) {
  switch (values.dtype) {
    case DType::boolean:
    case DType::uint8:
      return converted_to_float<uint8_t>(values);
    case DType::uint16:
      return converted_to_float<uint16_t>(values);
    case DType::uint32:
      return converted_to_float<uint32_t>(values);
    case DType::uint64:
      return converted_to_float<uint64_t>(values);
    case DType::int8:
      return converted_to_float<int8_t>(values);
    case DType::int16:
      return converted_to_float<int16_t>(values);
    case DType::int32:
      return converted_to_float<int32_t>(values);
    case DType::int64:
      return converted_to_float<int64_t>(values);
    case DType::float16:
      return converted_to_float<Float16>(values);
    case DType::bfloat16:
      return converted_to_float<BFloat16>(values);
    case DType::float32:
    case DType::float64:
      return values;
    default:
      fail(ErrorKind::shape, "real numbers are needed here, not {}.", name_of(values.dtype));
  }
}

}  // namespace stoker
