#include <nanobind/stl/optional.h>

#include "base/system.h"
#include "binding.h"
#include "engine/index_source.h"
#include "pipeline/blueprint.h"
#include "stoker/pipeline.h"

namespace stoker::python {
namespace {

STOKER_BINDINGS(seek_index) {
  module.def(
      "index_source",
      [](const Pipeline& pipeline, std::optional<int> threads) {
        return Value(result_without_gil([&] {
          return index_source(*pipeline.blueprint()->source,
                              threads.value_or(default_thread_count()));
        }));
      },
      nb::arg("pipeline"), nb::arg("threads").none());
}

}  // namespace
}  // namespace stoker::python
