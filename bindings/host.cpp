#include "host.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>

#include <atomic>

#include "base/system/host_queue.h"
#include "base/system/thread_context.h"
#include "calling.h"

namespace stoker::python {
namespace {

// A list with no lock, so that a fork cannot catch it locked.
struct Dropped {
  PyObject* object;
  Dropped* next;
};
std::atomic<Dropped*> dropped_objects = nullptr;

class PythonObject final : public HostObject, public std::enable_shared_from_this<PythonObject> {
 public:
  explicit PythonObject(nb::handle object)
      : object_(object.inc_ref()),
        name_(
            nb::str(nb::getattr(object, "__qualname__", object.type().attr("__name__"))).c_str()) {}

  PythonObject(const PythonObject&) = delete;
  PythonObject& operator=(const PythonObject&) = delete;

  ~PythonObject() override {
    if (Py_IsInitialized() != 0 && PyGILState_Check() != 0) {
      object_.dec_ref();
      return;
    }
    auto* entry = new Dropped{object_.ptr(), dropped_objects};
    while (!dropped_objects.compare_exchange_weak(entry->next, entry)) continue;
  }

  nb::object object() const { return nb::borrow(object_); }
  std::string name() const override { return name_; }

  Value call(const List& arguments) const override {
    ThreadContext* context = ThreadContext::current();
    if (HostQueue* queue = context != nullptr ? context->host_queue() : nullptr) {
      return queue->call(shared_from_this(), arguments);
    }
    const HeldGil gil;
    release_dropped_objects();  // A long scan would otherwise keep every result until it ends.
    try {
      return to_value(call_with(object_, nb::tuple(to_python(arguments))));
    } catch (const nb::python_error& error) {
      std::rethrow_exception(carry(error.value()));
    }
  }

  bool equals(const HostObject& other) const override {
    const auto* same_sort = dynamic_cast<const PythonObject*>(&other);
    const HeldGil gil;
    return same_sort != nullptr && object_.equal(same_sort->object_);
  }

 private:
  nb::handle object_;
  std::string name_;
};

constexpr const char* kErrors = "stoker._errors";

void raise_in_python(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const HostError& error) {
    const nb::object exception = held_by(error.exception());
    call_python(kErrors, "add_note", exception, to_python_text(error.note()));
    PyErr_SetObject(exception.type().ptr(), exception.ptr());
  } catch (const Error& error) {
    const std::string_view message = error.what();
    const nb::object type = import_name(kErrors, "BY_KIND")[static_cast<int>(error.kind())];
    // Escaped, because a message with surrogates could not be printed.
    const nb::object text =
        nb::steal(PyUnicode_DecodeUTF8(message.data(), std::ssize(message), "backslashreplace"));
    PyErr_SetObject(type.ptr(), text.ptr());
  }
}

STOKER_BINDINGS(host) {
  using Call = HostQueue::Call;
  nb::register_exception_translator(&raise_in_python);

  nb::class_<EngineObject>(module, "EngineObject").def("__repr__", [](const EngineObject& self) {
    return to_python_text(self.handle->name());
  });

  nb::class_<Call>(module, "HostCall")
      .def_prop_ro("function", [](const Call& call) { return Value(call.target); })
      .def_prop_ro("arguments", [](const Call& call) { return Value(call.arguments); });

  nb::class_<HostQueue>(module, "HostQueue")
      .def("callers", &HostQueue::callers)
      .def("take",
           [](HostQueue& queue) {
             const auto call = result_without_gil([&] { return queue.take(); });
             return call ? std::optional(call) : std::nullopt;
           })
      .def(
          "answer",
          [](HostQueue& queue, Call& call, const Value& result) {
            queue.finish(call, result, nullptr);
          },
          nb::arg("call"), nb::arg("result").none())
      .def("fail", [](HostQueue& queue, Call& call, nb::handle exception) {
        queue.finish(call, {}, carry(exception));
      });
}

}  // namespace

Handle hold(nb::handle object) { return std::make_shared<PythonObject>(object); }

nb::object held_by(const Handle& handle) {
  const auto* held = dynamic_cast<const PythonObject*>(handle.get());
  return held != nullptr ? held->object() : nb::cast(EngineObject{handle});
}

void release_dropped_objects() {
  if (dropped_objects.load(std::memory_order_relaxed) == nullptr) return;
  for (Dropped* entry = dropped_objects.exchange(nullptr); entry != nullptr;) {
    Py_DECREF(entry->object);
    delete std::exchange(entry, entry->next);
  }
}

std::exception_ptr carry(nb::handle exception) {
  const nb::object account = call_python(kErrors, "describe", exception);
  return std::make_exception_ptr(HostError(static_cast<ErrorKind>(nb::cast<int>(account[0])),
                                           text_of(account[1]), hold(exception)));
}

}  // namespace stoker::python
