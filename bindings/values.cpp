// Python objects to and from Value.
#include <nanobind/ndarray.h>

#include "base/fail.h"
#include "base/params/argument.h"
#include "calling.h"
#include "host.h"

namespace stoker::python {
namespace {

constexpr int kMaxNesting = 64;
constexpr size_t kItemsBetweenSignals = 1 << 16;

nb::dlpack::dtype dlpack_type(DType dtype) {
  using Code = nb::dlpack::dtype_code;
  Code code = Code::Complex;
  if (dtype == DType::boolean) {
    code = Code::Bool;
  } else if (dtype == DType::bfloat16) {
    code = Code::Bfloat;
  } else if (dtype <= DType::uint64) {
    code = Code::UInt;
  } else if (dtype <= DType::int64) {
    code = Code::Int;
  } else if (is_floating(dtype)) {
    code = Code::Float;
  }
  return {static_cast<uint8_t>(code), static_cast<uint8_t>(8 * size_of(dtype)), 1};
}

template <class... Framework>
nb::object export_tensor(const Tensor& tensor, int device_type, int device) {
  std::array<size_t, Shape::kMaxRank> shape{};
  std::copy(tensor.shape.begin(), tensor.shape.end(), shape.begin());
  const nb::capsule lease(new std::shared_ptr<void>(tensor.owner), [](void* owner) noexcept {
    delete static_cast<std::shared_ptr<void>*>(owner);
  });
  return nb::ndarray<Framework...>(tensor.data, static_cast<size_t>(tensor.shape.rank()),
                                   shape.data(), lease, nullptr, dlpack_type(tensor.dtype),
                                   device_type, device)
      .cast(nb::rv_policy::reference);
}

// `described` is what _values.simplify gives for an array: (dtype's name, shape, dense buffer).
Tensor copy_array(nb::handle described) {
  DType dtype{};
  const std::string type_name = text_of(described[0]);
  if (!Argument<DType>::parse(type_name, dtype)) {
    fail(ErrorKind::argument_type, "stoker takes no arrays of type {}.", type_name);
  }
  Shape shape;
  for (const nb::handle extent : described[1]) shape.push_back(nb::cast<int64_t>(extent));
  Py_buffer buffer;
  if (PyObject_GetBuffer(nb::object(described[2]).ptr(), &buffer, PyBUF_SIMPLE) != 0) {
    throw nb::python_error();
  }
  const std::unique_ptr<Py_buffer, void (*)(Py_buffer*)> release(&buffer, &PyBuffer_Release);
  return Tensor::copy_of(dtype, shape, buffer.buf);
}

// Bytes never change, so large ones, such as a range of a remote shard, are shared.
Tensor tensor_of_bytes(nb::handle bytes) {
  constexpr int64_t kLargestCopy = 256 << 10;
  const int64_t size = PyBytes_GET_SIZE(bytes.ptr());
  auto* data = reinterpret_cast<std::byte*>(PyBytes_AS_STRING(bytes.ptr()));
  if (size <= kLargestCopy) return Tensor::copy_of(DType::uint8, {size}, data);
  return {DType::uint8, {size}, data, std::shared_ptr<void>(hold(bytes), data)};
}

Value convert(nb::handle object, int nesting) {
  if (nesting > kMaxNesting) {
    fail(ErrorKind::argument, "an argument is nested more than {} levels deep.", kMaxNesting);
  }
  PyObject* raw = object.ptr();
  if (object.is_none()) return {};
  if (PyBool_Check(raw)) return raw == Py_True;
  if (PyFloat_Check(raw)) return PyFloat_AS_DOUBLE(raw);
  if (PyUnicode_Check(raw)) return text_of(object);
  if (PyLong_Check(raw)) {
    int overflow = 0;
    const int64_t integer = PyLong_AsLongLongAndOverflow(raw, &overflow);
    if (overflow != 0)
      fail(ErrorKind::argument, "a whole number is too large: the limit is 2**63.");
    return integer;
  }
  if (PyBytes_Check(raw)) return tensor_of_bytes(object);
  if (PyList_Check(raw) || PyTuple_Check(raw)) {
    List items;
    for (const nb::handle item : object) {
      items.push_back(convert(item, nesting + 1));
      // A table's list of paths takes seconds.
      if (items.size() % kItemsBetweenSignals == 0 && PyErr_CheckSignals() != 0) {
        throw nb::python_error();
      }
    }
    return items;
  }
  if (PyDict_Check(raw)) {
    Dict entries;
    for (const auto entry : nb::borrow<nb::dict>(object)) {
      entries.emplace_back(text_of(nb::str(entry.first)), convert(entry.second, nesting + 1));
    }
    return entries;
  }
  const nb::object simple = call_python("stoker._values", "simplify", object);
  const std::string form = text_of(simple[0]);
  if (form == "array") return copy_array(simple[1]);
  return form == "plain" ? convert(simple[1], nesting + 1) : Value(hold(object));
}

}  // namespace

Value to_value(nb::handle object) { return convert(object, 0); }

std::string text_of(nb::handle text) {
  const nb::object encoded =
      nb::steal(PyUnicode_AsEncodedString(text.ptr(), "utf-8", "surrogateescape"));
  if (!encoded) throw nb::python_error();
  return {PyBytes_AS_STRING(encoded.ptr()), static_cast<size_t>(PyBytes_GET_SIZE(encoded.ptr()))};
}

Texts to_python_texts(const std::vector<std::string>& texts) {
  nb::list converted;
  for (const std::string& text : texts) converted.append(to_python_text(text));
  return converted;
}

nb::str to_python_text(std::string_view text) {
  return nb::steal<nb::str>(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "surrogateescape"));
}

nb::object to_numpy(const Tensor& tensor) {
  if (!tensor.owner) return to_numpy(Tensor::copy_of(tensor.dtype, tensor.shape, tensor.data));
  if (tensor.dtype != DType::bfloat16)
    return export_tensor<nb::numpy>(tensor, nb::device::cpu::value, 0);
  // NumPy takes in no bfloat16, but can view other memory as that.
  return to_numpy({DType::uint16, tensor.shape, tensor.data, tensor.owner})
      .attr("view")(import_name("ml_dtypes", "bfloat16"));
}

nb::object to_cuda_capsule(const Tensor& tensor, int device) {
  return export_tensor<>(tensor, nb::device::cuda::value, device);
}

nb::object to_python(const Value& value) {
  if (value.flag() != nullptr) return nb::bool_(*value.flag());
  if (value.integer() != nullptr) return nb::int_(*value.integer());
  if (value.real() != nullptr) return nb::float_(*value.real());
  if (value.text() != nullptr) return to_python_text(*value.text());
  if (value.tensor() != nullptr) return to_numpy(*value.tensor());
  if (value.handle() != nullptr) return held_by(*value.handle());
  if (value.list() != nullptr) {
    nb::list items;
    for (const Value& item : *value.list()) items.append(to_python(item));
    return items;
  }
  if (value.dict() == nullptr) return nb::none();
  const nb::dict entries;
  for (const auto& [name, entry] : *value.dict()) entries[to_python_text(name)] = to_python(entry);
  return entries;
}

}  // namespace stoker::python
