// What the checks on masks and boxes ask of a pipeline's source.
#include "binding.h"
#include "pipeline/pipeline_spec.h"
#include "source/annotated/object_counts.h"
#include "stoker/pipeline.h"

namespace stoker::python {
namespace {

STOKER_BINDINGS(annotated) {
  module.def("without_steps", [](const Pipeline& pipeline) {
    const PipelineSpec& spec = *pipeline.spec();
    return Pipeline(
        std::make_shared<PipelineSpec>(PipelineSpec::over(spec.source, spec.source_description)));
  });
  module.def("object_counts", [](const Pipeline& pipeline) {
    const auto* source = dynamic_cast<const CountsObjects*>(pipeline.spec()->source.get());
    if (source == nullptr) return Value();
    const ObjectCounts& counts = source->object_counts();
    return Value(Dict{{"labelled_zero", counts.labelled_zero},
                      {"dropped", List(counts.dropped.begin(), counts.dropped.end())}});
  });
}

}  // namespace
}  // namespace stoker::python
