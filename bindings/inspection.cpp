#include "tools/inspection.h"

#include "binding.h"
#include "pipeline/pipeline_spec.h"
#include "stoker/pipeline.h"

namespace stoker::python {
namespace {

STOKER_BINDINGS(inspection) {
  module.def("inspect_samples", [](const Pipeline& pipeline, int threads) {
    const PipelineSpec& spec = *pipeline.spec();
    return result_without_gil(
        [&] { return Value(inspect_samples(*spec.source, members_of(*spec.order), threads)); });
  });
  module.def("read_as_stored", [](const Pipeline& pipeline, int64_t position) {
    const PipelineSpec& spec = *pipeline.spec();
    return result_without_gil([&] {
      thread_local BufferPool buffers;
      return Value(read_as_stored(*spec.source, spec.order->at(0, position), buffers));
    });
  });
  module.def("sample_name", [](const Pipeline& pipeline, int64_t position) {
    const PipelineSpec& spec = *pipeline.spec();
    return Value(spec.source->name(spec.order->at(0, position)));
  });
}

}  // namespace
}  // namespace stoker::python
