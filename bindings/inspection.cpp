#include "tools/inspection.h"

#include "binding.h"
#include "pipeline/blueprint.h"
#include "stoker/pipeline.h"

namespace stoker::python {
namespace {

STOKER_BINDINGS(inspection) {
  module.def("inspect_samples", [](const Pipeline& pipeline, int threads) {
    const Blueprint& blueprint = *pipeline.blueprint();
    return result_without_gil([&] {
      return Value(inspect_samples(*blueprint.source, members_of(*blueprint.order), threads));
    });
  });
  module.def("read_as_stored", [](const Pipeline& pipeline, int64_t position) {
    const Blueprint& blueprint = *pipeline.blueprint();
    return result_without_gil([&] {
      thread_local BufferPool buffers;
      return Value(read_as_stored(*blueprint.source, blueprint.order->at(0, position), buffers));
    });
  });
  module.def("sample_name", [](const Pipeline& pipeline, int64_t position) {
    const Blueprint& blueprint = *pipeline.blueprint();
    return Value(blueprint.source->name(blueprint.order->at(0, position)));
  });
}

}  // namespace
}  // namespace stoker::python
