#include <nanobind/stl/string.h>

#include "base/text.h"
#include "host.h"
#include "pipeline/metadata.h"
#include "pipeline/step_order.h"
#include "sample/inference.h"
#include "source/array/array_view.h"
#include "stoker/pipeline.h"

namespace stoker::python {
namespace {

// A column's value for each of the pipeline's samples, in the source's order.
Value metadata_of(const PipelineSpec& spec, const std::string& name, const std::string& owner) {
  check_unchanged(spec, name, owner);
  const std::vector<int64_t> samples = distinct_samples(spec, owner);
  const Metadata metadata(spec, name, samples, owner);
  // Whole numbers, the usual case, go as one array and not as millions of objects.
  const Tensor wholes = Tensor::allocate(DType::int64, {std::ssize(samples)});
  size_t done = 0;
  for (; done < samples.size(); ++done) {
    const Value value = metadata[done];
    if (value.integer() == nullptr) break;
    wholes.as<int64_t>()[done] = *value.integer();
  }
  if (done == samples.size()) return wholes;
  List values;
  for (size_t i = 0; i < samples.size(); ++i) values.push_back(metadata[i]);
  return values;
}

// Each example is a dict of FieldExample's members, with "dtype" and "shape" for its type.
Value inferred_fields(const Value& described, const Value& kinds, const std::string& owner) {
  std::vector<FieldExample> examples;
  for (const Value& each : items_of(described)) {
    FieldExample& example = examples.emplace_back();
    example.name = *each["name"].text();
    if (const Tensor* bytes = each["bytes"].tensor()) {
      example = FieldExample::of_bytes(example.name, bytes->bytes());
    }
    if (example.content == FieldExample::Content::image_file)
      example.content = FieldExample::Content::image;
    Argument<FieldExample::Content>::parse(each["content"], example.content);
    if (DType dtype{}; Argument<DType>::parse(each["dtype"], dtype)) example.type.dtype = dtype;
    if (each["shape"].is_null()) continue;
    example.type.shape.emplace();
    for (const Value& extent : *each["shape"].list())
      example.type.shape->push_back(*extent.integer());
  }
  KindChoices choices;
  assign_arguments(choices, owner, {{"kinds", kinds}});
  List fields;
  for (const FieldSpec& field : infer_fields(examples, choices, owner)) {
    fields.emplace_back(
        Dict{{"kind", std::string(name_of(field.kind))},
             {"is_guess", field.origin == KindOrigin::guess},
             {"per_object", Argument<std::optional<bool>>::dump(field.per_object)}});
  }
  return fields;
}

STOKER_BINDINGS(arrays) {
  module.def("infer_fields", &inferred_fields, nb::arg("examples"), nb::arg("kinds").none(),
             nb::arg("owner"));
  module.def("set_array_file_opener",
             [](const nb::callable& opener) { set_array_file_opener(hold(opener)); });
  module.def("shard_ends", [](nb::handle core) {
    const ShardLayout layout =
        nb::cast<const Pipeline&>(core).spec()->source->shard_layout().value_or(ShardLayout{});
    return Value(List(layout.shard_ends.begin(), layout.shard_ends.end()));
  });
  module.def("metadata", [](nb::handle core, const std::string& name, const std::string& owner) {
    const PipelineSpec& spec = *nb::cast<const Pipeline&>(core).spec();
    return result_without_gil([&] { return metadata_of(spec, name, owner); });
  });
}

}  // namespace
}  // namespace stoker::python
