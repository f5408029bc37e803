#include "base/address.h"
#include "binding.h"
#include "pipeline/json.h"
#include "stoker/pipeline.h"

namespace stoker::python {
namespace {

nb::str as_python_text(const std::string& text) { return nb::str(to_python_text(text)); }

STOKER_BINDINGS(secrets) {
  module.def("is_url", [](const nb::str& path) { return is_url(*to_value(path).text()); });
  module.def("hide_secrets", [](const nb::str& text) {
    return as_python_text(hide_secrets(*to_value(text).text()));
  });
  module.def("printable_address", [](const nb::str& address) {
    return as_python_text(printable_address(*to_value(address).text()));
  });
  module.def(
      "load_pipeline",
      [](const Value& description, const Value& secrets) {
        return result_without_gil(
            [&] { return Pipeline::from_description(with_secrets(description, secrets)); });
      },
      nb::arg("description").none(), nb::arg("secrets"));
}

}  // namespace
}  // namespace stoker::python
