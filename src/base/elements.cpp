#include "base/elements.h"

#include <bit>

namespace stoker {

static_assert(std::endian::native == std::endian::little,
              "store_number() and raw arrays assume it");

void store_element(const Value& element, DType dtype, std::byte* out) {
  if (element.real() != nullptr) return store_number(*element.real(), dtype, out);
  store_number(element.flag() != nullptr ? int64_t{*element.flag()} : *element.integer(), dtype,
               out);
}

Value element_at(const Tensor& tensor, int64_t position) {
  return with_element_type(tensor.dtype, [&]<class T>(T element) -> Value {
    // Arrays from outside need not be aligned.
    std::memcpy(&element, tensor.data + position * static_cast<int64_t>(sizeof(T)), sizeof(T));
    if constexpr (std::is_class_v<T>) {
      return double{static_cast<float>(element)};
    } else if constexpr (std::is_floating_point_v<T>) {
      return double{element};
    } else {
      return tensor.dtype == DType::boolean ? Value(element != 0) : Value(element);
    }
  });
}

Tensor as_float32(const Tensor& tensor) {
  if (tensor.dtype == DType::float32) return tensor;
  Tensor reals = Tensor::allocate(DType::float32, tensor.shape);
  with_element_type(tensor.dtype, [&]<class T>(T element) {
    for (int64_t i = 0, count = tensor.shape.elements(); i < count; ++i) {
      std::memcpy(&element, tensor.data + i * sizeof(T), sizeof(T));
      reals.as<float>()[i] = static_cast<float>(element);
    }
  });
  return reals;
}

double number_in(const Value& value) {
  if (value.integer() != nullptr) return static_cast<double>(*value.integer());
  return value.real() != nullptr ? *value.real() : std::nan("");
}

}  // namespace stoker
