#include <vector>

#include "binding.h"

namespace stoker::python {
namespace {

std::vector<void (*)(nb::module_&)>& registered_bindings() {
  static std::vector<void (*)(nb::module_&)> bindings;
  return bindings;
}

}  // namespace

bool register_bindings(void (*add)(nb::module_&)) {
  registered_bindings().push_back(add);
  return true;
}

}  // namespace stoker::python

NB_MODULE(_core, module) {
  // Frameworks keep loaders and batches alive until the process ends, which is no leak.
  nanobind::set_leak_warnings(false);
  module.attr("VERSION") = STOKER_VERSION;
  for (const auto add : stoker::python::registered_bindings()) add(module);
}
