#include "stoker/pipeline.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "base/system/system.h"
#include "binding.h"
#include "pipeline/info.h"
#include "pipeline/joined.h"
#include "pipeline/json.h"
#include "pipeline/migration.h"
#include "pipeline/pipeline_spec.h"
#include "storage/cache_folder.h"

namespace stoker::python {
namespace {

// In the order of epoch 0, over all ranks.
Value indices_of(const Pipeline& pipeline) {
  const std::vector<int64_t> indices = members_of(*pipeline.spec()->order);
  return Tensor::copy_of(DType::int64, {std::ssize(indices)}, indices.data());
}

// By sample number, or None if the source cannot tell without reading its samples.
Value column_of(const Pipeline& pipeline, const std::string& name) {
  const Source& source = *pipeline.spec()->source;
  const std::optional<Tensor> column = source.column(source.schema().require(name, "column"));
  return column ? Value(Tensor::copy_of(column->dtype, column->shape, column->data)) : Value();
}

STOKER_BINDINGS(pipeline) {
  nb::class_<Pipeline>(module, "Pipeline")
      .def_static(
          "open",
          [](const std::string& source, const nb::dict& arguments) {
            const Value given = to_value(arguments);
            return result_without_gil([&] { return Pipeline::open(source, *given.dict()); });
          })
      .def("then",
           [](const Pipeline& self, const std::string& step, const nb::dict& arguments) {
             const Value given = to_value(arguments);
             return result_without_gil([&] { return self.then(step, *given.dict()); });
           })
      .def("description", &Pipeline::description)
      .def("to_json", &Pipeline::to_json)
      .def("equals", &Pipeline::operator==)
      .def("info", [](const Pipeline& self) { return PipelineInfo(self.spec()); })
      .def("on_rank",
           [](const Pipeline& self, int rank, int world) {
             auto placed = std::make_shared<PipelineSpec>(*self.spec());
             placed->place(rank, world);
             return Pipeline(std::move(placed));
           })
      .def("indices", &indices_of)
      .def("column", [](const Pipeline& self, const std::string& name) {
        return result_without_gil([&] { return column_of(self, name); });
      });

  module.def(
      "load_pipeline",
      [](const Value& description, const Value& secrets) {
        return result_without_gil(
            [&] { return Pipeline::from_description(with_secrets(description, secrets)); });
      },
      nb::arg("description").none(), nb::arg("secrets"));
  module.def("without_steps", [](const Pipeline& pipeline) {
    const PipelineSpec& spec = *pipeline.spec();
    return Pipeline(
        std::make_shared<PipelineSpec>(PipelineSpec::over(spec.source, spec.source_description)));
  });
  module.def("join_pipelines", &join_pipelines);
  module.def("op_from_version_1", &op_from_version_1);
  module.def("describe_source", [](const std::string& name) {
    return Value(Registry<SourceKind>::all().find(name).describe());
  });
  module.def("describe_step", [](const std::string& name) {
    return Value(Registry<StepKind>::all().find(name).describe());
  });
  module.def("parse_json", [](const nb::str& text) { return Value::from_json(text_of(text)); });
  module.def("are_equal", &Value::operator==, nb::arg("a").none(), nb::arg("b").none());
  module.def("default_thread_count", &default_thread_count);
  module.def("cache_folder", [] { return Value(cache_folder()); });
}

}  // namespace
}  // namespace stoker::python
