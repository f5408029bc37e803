// What `stoker check`, `pack` and `index` ask of a source.
#include <nanobind/stl/optional.h>

#include "base/system/system.h"
#include "binding.h"
#include "pipeline/pipeline_spec.h"
#include "stoker/pipeline.h"
#include "tools/index_source.h"
#include "tools/inspection.h"

namespace stoker::python {
namespace {

STOKER_BINDINGS(tools) {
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
  module.def("object_counts", [](const Pipeline& pipeline) {
    const ObjectCounts* counts = pipeline.spec()->source->object_counts();
    if (counts == nullptr) return Value();
    return Value(Dict{{"labelled_zero", counts->labelled_zero},
                      {"dropped", List(counts->dropped.begin(), counts->dropped.end())}});
  });
  module.def(
      "index_source",
      [](const Pipeline& pipeline, std::optional<int> threads, int64_t first,
         std::optional<int64_t> last) {
        return Value(result_without_gil([&] {
          const Source& source = *pipeline.spec()->source;
          return index_source(source, threads.value_or(default_thread_count()), first,
                              last.value_or(source.size()));
        }));
      },
      nb::arg("pipeline"), nb::arg("threads").none(), nb::arg("first") = 0,
      nb::arg("last").none() = nb::none());
  module.def("sample_name", [](const Pipeline& pipeline, int64_t position) {
    const PipelineSpec& spec = *pipeline.spec();
    return Value(spec.source->name(spec.order->at(0, position)));
  });
}

}  // namespace
}  // namespace stoker::python
