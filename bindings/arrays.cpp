#include "host.h"
#include "source/array/lent_array.h"

namespace stoker::python {
namespace {

STOKER_BINDINGS(arrays) {
  module.def("set_array_file_opener",
             [](const nb::callable& opener) { set_array_file_opener(hold(opener)); });
}

}  // namespace
}  // namespace stoker::python
