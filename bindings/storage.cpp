// Lends the engine fsspec, through stoker._io.remote.
#include "base/system/thread_context.h"
#include "calling.h"
#include "host.h"
#include "storage/remote_storage.h"

namespace stoker::python {
namespace {

Handle connect_through_fsspec(const std::string& url, const StorageOptions& options) {
  const HeldGil gil;
  try {
    return hold(call_python("stoker._io.remote", "Client", to_python_text(url),
                            to_python(options.storage_options), options.timeout));
  } catch (const nb::python_error& error) {
    std::rethrow_exception(carry(error.value()));
  }
}

STOKER_BINDINGS(storage) {
  set_storage_connector(&connect_through_fsspec);
  module.def("check_interrupt", &check_interrupt);
}

}  // namespace
}  // namespace stoker::python
