// What every binding file uses. A file adds its part of the module with
//
//   STOKER_BINDINGS(topic) { module.def(...); }
//
// Arguments and results of type Value convert by themselves; `nb::arg("x").none()` allows None.
#pragma once

#include <nanobind/nanobind.h>

#include <functional>
#include <optional>

#include "stoker/value.h"

namespace stoker::python {

namespace nb = nanobind;
using Texts = nb::typed<nb::list, nb::str>;

bool register_bindings(void (*add)(nb::module_&));

#define STOKER_BINDINGS(topic)                                                   \
  void bind_##topic(nb::module_& module);                                        \
  [[maybe_unused]] const bool kBinds_##topic = register_bindings(&bind_##topic); \
  void bind_##topic(nb::module_& module)

// Arrays and bytes are copied. What JSON and NumPy have no form for becomes a HostObject.
Value to_value(nb::handle object);

// Tensors become NumPy arrays that share their memory.
nb::object to_python(const Value& value);
nb::object to_numpy(const Tensor& tensor);

// A tensor on a GPU, for a framework's from_dlpack.
struct DeviceArray {
  Tensor tensor;
  int device;
};

// A DLPack capsule of a tensor that lies on a CUDA device.
nb::object to_cuda_capsule(const Tensor& tensor, int device);

// Bytes that are not UTF-8 survive the round trip, as in os.fsdecode.
std::string text_of(nb::handle text);
nb::str to_python_text(std::string_view text);
Texts to_python_texts(const std::vector<std::string>& texts);

// Runs `work` with the GIL released. Ctrl-C interrupts it, and long work shows its progress.
void without_gil(const std::function<void()>& work);

template <class Work>
auto result_without_gil(const Work& work) {
  std::optional<decltype(work())> result;
  without_gil([&] { result.emplace(work()); });
  return *std::move(result);
}

}  // namespace stoker::python

namespace nanobind::detail {

template <>
struct type_caster<stoker::Value> {
  NB_TYPE_CASTER(stoker::Value, const_name("typing.Any"))

  // Not noexcept, so that an argument that cannot be converted says why.
  bool from_python(handle source, uint32_t /*flags*/, cleanup_list* /*cleanup*/) {
    value = stoker::python::to_value(source);
    return true;
  }

  static handle from_cpp(const stoker::Value& source, rv_policy /*policy*/,
                         cleanup_list* /*cleanup*/) {
    return stoker::python::to_python(source).release();
  }
};

}  // namespace nanobind::detail
