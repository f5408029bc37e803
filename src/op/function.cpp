// The user's own function as an op. Python's `ops.Function` makes these two.
#include "base/text.h"

#include "op/operation.h"

namespace stoker {
namespace {

FieldKind kind_of_new_field(std::string_view name) {
  if (name == "image") return FieldKind::image;
  if (name == "mask" || name == "masks") return FieldKind::mask;
  if (name == "boxes") return FieldKind::boxes;
  return name == "keypoints" ? FieldKind::keypoints : FieldKind::array;
}

// The function gets a key for its draws, then the fields; it gives a list of the outputs.
struct HostFunction {
  Handle function;
  std::vector<std::string> fields;
  std::vector<std::string> outputs;

  std::vector<size_t> read;
  std::vector<size_t> written;

  void declare(Parameters& parameters) {
    parameters.required("function", function, "What to call.");
    parameters.required("fields", fields, "The fields that it takes.");
    parameters.required("outputs", outputs, "The fields that it replaces or adds.");
  }

  void bind(Schema& schema) {
    const std::string owner = function->name();
    for (const std::string& name : fields) read.push_back(schema.require(name, owner));
    for (const std::string& name : outputs) {
      const std::optional<size_t> found = schema.find(name);
      written.push_back(found ? *found : schema.add({name, kind_of_new_field(name)}, owner));
    }
  }

  List call(const List& arguments) const {
    List results = items_of(function->call(arguments));
    if (results.size() != written.size()) {
      fail(ErrorKind::shape, "{} gave {} values for the fields {}.", function->name(),
           results.size(), join(outputs));
    }
    return results;
  }
};

struct SampleFunction : HostFunction {
  static constexpr bool kReadsPixels = true;

  void apply(Rng& rng, Sample& sample) const {
    List arguments = {static_cast<int64_t>(rng.bits() >> 1)};
    for (const size_t field : read) {
      const Tensor& tensor = sample.fields[field].tensor;
      if (sample.schema->fields[field].kind == FieldKind::text) {
        arguments.emplace_back(std::string(tensor.as<char>(), tensor.size_in_bytes()));
      } else {
        // A copy, because functions write into their arguments and this may be a source's memory.
        arguments.emplace_back(Tensor::copy_of(tensor.dtype, tensor.shape, tensor.data));
      }
    }
    const List results = call(arguments);
    for (size_t i = 0; i < written.size(); ++i) sample.assign(written[i], results[i]);
  }
};

struct BatchFunction : HostFunction {
  void bind(Schema& schema) {
    HostFunction::bind(schema);
    for (const size_t field : read) schema.fields[field].batch_input = true;
  }

  void combine(BatchFields& batch) const {
    List arguments = {static_cast<int64_t>(make_key(batch.key, batch.first_position) >> 1)};
    for (const size_t field : read) arguments.emplace_back(batch.tensors[field]);
    const List results = call(arguments);
    for (size_t i = 0; i < written.size(); ++i) {
      if (results[i].tensor() == nullptr) {
        fail(ErrorKind::shape, "{} must give an array for '{}'; got {}.", function->name(),
             outputs[i], results[i].to_string());
      }
      batch.tensors[written[i]] = *results[i].tensor();
    }
  }
};

STOKER_OP(SampleFunction);
STOKER_OP(BatchFunction);

}  // namespace
}  // namespace stoker
