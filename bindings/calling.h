// The only ways in which the bindings may take the GIL and run Python code.
//
// At exit, Python ends a daemon thread that asks for the GIL by unwinding its stack. Destructors
// would then run without the GIL, or a noexcept frame abort the process. Here it sleeps instead.
#pragma once

#include "binding.h"

namespace stoker::python {

// Holds the GIL for its lifetime, whether or not the thread did before.
class HeldGil {
 public:
  HeldGil();
  HeldGil(const HeldGil&) = delete;
  HeldGil& operator=(const HeldGil&) = delete;
  ~HeldGil();

 private:
  bool resumed_;  // whether this is within without_gil()
  PyGILState_STATE earlier_ = PyGILState_LOCKED;
};

// Whether Python knows this thread, as it does not know the engine's own.
bool is_python_thread();

nb::object import_name(const char* module, const char* name);
nb::object call_with(nb::handle function, const nb::tuple& arguments);

template <class... Arguments>
nb::object call_python(const char* module, const char* name, const Arguments&... arguments) {
  return call_with(import_name(module, name), nb::make_tuple(arguments...));
}

}  // namespace stoker::python
