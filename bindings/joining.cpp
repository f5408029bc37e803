#include <nanobind/stl/vector.h>

#include "binding.h"
#include "pipeline/joined.h"

namespace stoker::python {
namespace {

STOKER_BINDINGS(joining) { module.def("join_pipelines", &join_pipelines); }

}  // namespace
}  // namespace stoker::python
