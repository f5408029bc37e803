// Two messages: the first settles each field's form, and both are then read in that form.
#include "../require.h"
#include "record/fields/field_reader.h"
#include "record/format/example.h"
#include "stoker/error.h"

namespace stoker {
namespace {

FieldRequest request_for(const std::string& key, uint8_t choice) {
  FieldRequest request{.name = "field", .keys = {key}, .may_be_missing = (choice & 1) != 0};
  constexpr std::array<FieldKind, 4> kKinds = {FieldKind::clip, FieldKind::label, FieldKind::text,
                                               FieldKind::array};
  if ((choice & 2) != 0) request.kind = kKinds[choice >> 6];
  if ((choice & 4) != 0) request.shape = {-1, 2};
  if ((choice & 8) != 0) request.dtype = (choice & 32) != 0 ? DType::int16 : DType::float64;
  if ((choice & 16) != 0) request.fallback = (choice & 32) != 0 ? Value("x") : Value(List{1, 2});
  return request;
}

// Touches every byte, for the sanitizer.
void check_fields(const std::vector<Field>& fields) {
  const Field& field = fields.front();
  require(field.deferred || field.tensor.data != nullptr || field.tensor.size_in_bytes() == 0,
          "a field that was read has a value");
  for (const Field& each : fields) {
    if (each.tensor.data != nullptr)
      Tensor::copy_of(each.tensor.dtype, each.tensor.shape, each.tensor.data);
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  if (size < 2) return 0;
  const FileBytes both(data + 2, size - 2);
  const size_t split = std::min<size_t>(data[1], both.size());
  std::array<Record, 2> records;
  try {
    parse_example(both.first(split), records[0].features);
    parse_example(both.subspan(split), records[1].features);
  } catch (const Error& error) {
    require(error.kind() == ErrorKind::decode, "damage makes a bad sample");
    return 0;
  }
  FeatureValues values;
  for (const std::string& key : keys_of(records)) {
    try {
      Schema schema;
      const std::span<const Record> first(records.data(), 1);
      FieldReader reader(request_for(key, data[0]), first);
      const FieldExample example = reader.example_in(first);
      reader.bind(infer_fields({&example, 1}, {}, "features").front(), {}, schema);
      for (const Record& record : records) {
        std::vector<Field> fields(schema.fields.size());
        reader.read(record, values, fields);
        check_fields(fields);
      }
    } catch (const Error&) {
      // A record need not fit the form.
    }
  }
  return 0;
}

}  // namespace stoker
