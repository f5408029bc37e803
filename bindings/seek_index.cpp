#include <nanobind/stl/optional.h>

#include "base/system/system.h"
#include "binding.h"
#include "pipeline/pipeline_spec.h"
#include "stoker/pipeline.h"
#include "tools/index_source.h"

namespace stoker::python {
namespace {

STOKER_BINDINGS(seek_index) {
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
}

}  // namespace
}  // namespace stoker::python
