// Python objects that the engine holds, and exceptions in both directions.
#pragma once

#include <exception>

#include "binding.h"

namespace stoker::python {

// One of the engine's own objects, which Python can only hand back.
struct EngineObject {
  Handle handle;
};

// The handle may be copied, called and dropped on any thread.
Handle hold(nb::handle object);
nb::object held_by(const Handle& handle);

// Releases the objects whose last handle was dropped on a thread without the GIL.
void release_dropped_objects();

// A HostError that carries `exception` back to Python, traceback and all.
std::exception_ptr carry(nb::handle exception);

}  // namespace stoker::python
