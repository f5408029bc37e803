// The user's own function as an op. Python's `ops.Function` makes these two.

#include "base/lists.h"
#include "base/text.h"
#include "op/operation.h"
#include "op/recording.h"
#include "sample/inference.h"

namespace stoker {
namespace {

// The function gets a key for its draws and then its inputs, and gives a list of its outputs.
struct HostFunction {
  // An input is a field or, where no field has its name, one of these facts about the sample.
  enum class Input : uint8_t { field, index, path, epoch };

  Handle function;
  std::vector<std::string> fields;
  std::vector<std::string> outputs;
  KindChoices kinds;
  std::vector<Input> inputs;
  std::vector<size_t> read;
  std::vector<size_t> written;

  void declare(Parameters& parameters) {
    parameters.required("function", function, "What to call.");
    parameters.required("fields", fields, "The fields that it takes.");
    parameters.required("outputs", outputs, "The fields that it replaces or adds.");
    kinds.declare(parameters);
  }

  static bool is_random() { return true; }

  static Input input_called(const Schema& schema, const std::string& name) {
    if (schema.find(name)) return Input::field;
    if (name == "index") return Input::index;
    if (name == "epoch") return Input::epoch;
    return name == "path" ? Input::path : Input::field;
  }

  void bind(Binding& binding) {
    binding.owner = kFunctionName;
    binding.effects.calls_host = true;
    inputs.clear();
    read.clear();
    written.clear();
    for (const std::string& name : fields) {
      if (inputs.emplace_back(input_called(binding.schema, name)) != Input::field) continue;
      read.push_back(binding.read(binding.schema.require(name, "Function")));
    }
    auto examples = mapped(binding.schema.fields, [](const FieldSpec& field) {
      return FieldExample{.name = field.name, .kind = field.kind};
    });
    for (const std::string& name : outputs) {
      if (!binding.schema.find(name)) examples.push_back({name});
    }
    const Schema inferred{infer_fields(examples, kinds, "Function")};
    for (const std::string& name : outputs) {
      bind_output(binding, inferred.fields[inferred.require(name, "Function")]);
    }
  }

  void bind_output(Binding& binding, const FieldSpec& inferred) {
    const std::optional<size_t> found = binding.schema.find(inferred.name);
    if (!found) return written.push_back(binding.add(inferred));
    FieldSpec& field = binding.write(written.emplace_back(*found), true);
    if (inferred.kind != field.kind) {
      fail(ErrorKind::argument,
           "Function: '{}' is of kind {}, which kinds cannot change. Give the output a new name.",
           field.name, name_of(field.kind));
    }
    field.type = {};
    field.is_normalized = false;
    const bool is_plain = field.kind == FieldKind::array || field.kind == FieldKind::label;
    if (inferred.origin == KindOrigin::user) field.origin = KindOrigin::user;
    if (is_plain && field.origin == KindOrigin::source) field.origin = KindOrigin::guess;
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
  bool moves = false;
  bool records = false;

  void declare(Parameters& parameters) {
    HostFunction::declare(parameters);
    parameters.optional("moves", moves, "It is known to move the image and its annotations.");
    parameters.optional("records", records,
                        "It takes 8-bit images undecoded, and may give steps for their programs.");
  }

  void bind(Binding& binding) {
    HostFunction::bind(binding);
    binding.effects.moves_sample |= moves;
    binding.effects.changes_all_images |= moves;
  }

  void apply(OpContext& context, Sample& sample) const {
    std::vector<size_t> rendered = read;
    std::erase_if(rendered, [&](size_t field) { return is_recorded(sample, field); });
    context.services->render(sample, rendered);
    List arguments = {static_cast<int64_t>(context.bits() >> 1)};
    auto field = read.begin();
    for (const Input input : inputs) {
      if (input == Input::field) arguments.push_back(argument_of(sample, *field++));
      if (input == Input::index) arguments.emplace_back(sample.index);
      if (input == Input::epoch) arguments.emplace_back(sample.epoch);
      if (input == Input::path) arguments.emplace_back(context.services->path_of(sample.index));
    }
    List results;
    try {
      results = call(arguments);
    } catch (const Error& error) {
      // If the fault is the file's, it must come from the engine, so that on_error applies.
      if (records && error.kind() == ErrorKind::decode) context.services->render(sample, read);
      throw;
    }
    for (size_t i = 0; i < written.size(); ++i) {
      const List* steps = results[i]["steps"].list();
      if (steps != nullptr && is_recorded(sample, written[i])) {
        append_steps(sample.program(written[i]), *steps);
      } else {
        sample.assign(written[i], results[i]);
      }
    }
  }

  bool is_recorded(Sample& sample, size_t field) const {
    if (!records || sample.schema->fields[field].kind != FieldKind::image ||
        !sample.fields[field].has_value())
      return false;
    const ImageType& type = sample.program(field).output();
    return type.dtype == DType::uint8 && (type.channels == 1 || type.channels == 3) &&
           frame_count(sample.fields[field], FieldKind::image) == 1;
  }

  Value argument_of(Sample& sample, size_t field) const {
    if (!is_recorded(sample, field)) return copy_of(sample, field);
    Field& image = sample.fields[field];
    const Program& program = sample.program(field);
    if (!image.history) image.history = GeometryHistory::starting_after(program);
    // A call that is abandoned may outlive the source.
    if (!image.deferred && !image.tensor.owner) image.tensor = *copy_of(sample, field).tensor();
    return List{Handle(RecordedImage::of_field(sample, field)), program.size().width,
                program.size().height, program.output().channels};
  }

  // Functions write into their arguments, and a field may be a source's own memory.
  static Value copy_of(const Sample& sample, size_t field) {
    const Tensor& tensor = sample.fields[field].tensor;
    if (sample.schema->fields[field].kind != FieldKind::text) {
      return Tensor::copy_of(tensor.dtype, tensor.shape, tensor.data);
    }
    return std::string(tensor.text());
  }
};

struct BatchFunction : HostFunction {
  void combine(BatchFields& batch) const {
    List arguments = {static_cast<int64_t>(make_key(batch.key, batch.first_position) >> 1)};
    auto field = read.begin();
    for (const Input input : inputs) {
      arguments.push_back(input == Input::field ? column(batch, *field++) : fact(batch, input));
    }
    const List results = call(arguments);
    for (size_t i = 0; i < written.size(); ++i) assign(batch, i, results[i]);
  }

  static Value column(const BatchFields& batch, size_t field) {
    const FieldSpec& spec = batch.schema.fields[field];
    if (!spec.is_string()) return batch.tensors[field];
    List strings;
    for (const std::string& string : batch.strings[field]) {
      const bool is_text = spec.kind == FieldKind::text;
      strings.push_back(is_text
                            ? Value(string)
                            : Tensor::copy_of(DType::uint8, {std::ssize(string)}, string.data()));
    }
    return strings;
  }

  static Value fact(const BatchFields& batch, Input input) {
    if (input == Input::epoch) return batch.epoch;
    if (input == Input::index) {
      return Tensor::copy_of(DType::int64, {std::ssize(batch.indices)}, batch.indices.data());
    }
    return mapped<Value>(batch.indices, [&](const int64_t index) { return batch.path_of(index); });
  }

  void assign(BatchFields& batch, size_t output, const Value& result) const {
    const size_t field = written[output];
    const bool is_string = batch.schema.fields[field].is_string();
    const auto refuse = [&] {
      fail(ErrorKind::shape, "{} must give {} for '{}'; got {}.", function->name(),
           is_string ? "a list of strings" : "an array", outputs[output], result.to_string());
    };
    if (is_string ? result.list() == nullptr : result.tensor() == nullptr) refuse();
    if (!is_string) {
      batch.tensors[field] = *result.tensor();
      return;
    }
    std::vector<std::string>& strings = batch.strings[field] = {};
    for (const Value& item : *result.list()) {
      const Tensor* bytes = item.tensor();
      if (item.text() == nullptr && bytes == nullptr) refuse();
      strings.push_back(bytes != nullptr ? std::string(bytes->text()) : *item.text());
    }
  }
};

STOKER_OP(SampleFunction);
STOKER_OP(BatchFunction);

}  // namespace
}  // namespace stoker
