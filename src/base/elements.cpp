#include "base/elements.h"

#include <cmath>
#include <cstring>

#include "base/fail.h"
#include "base/half.h"
#include "base/text.h"

namespace stoker {
namespace {

// Arrays from outside need not be aligned.
template <class T>
T load_element(const Tensor& tensor, int64_t position) {
  T element;
  std::memcpy(&element, tensor.data + position * static_cast<int64_t>(sizeof(T)), sizeof(T));
  return element;
}

}  // namespace

Value element_at(const Tensor& tensor, int64_t position) {
  switch (tensor.dtype) {
    case DType::boolean:
      return load_element<uint8_t>(tensor, position) != 0;
    case DType::uint8:
      return load_element<uint8_t>(tensor, position);
    case DType::uint16:
      return load_element<uint16_t>(tensor, position);
    case DType::uint32:
      return load_element<uint32_t>(tensor, position);
    case DType::uint64:
      return load_element<uint64_t>(tensor, position);
    case DType::int8:
      return load_element<int8_t>(tensor, position);
    case DType::int16:
      return load_element<int16_t>(tensor, position);
    case DType::int32:
      return load_element<int32_t>(tensor, position);
    case DType::int64:
      return load_element<int64_t>(tensor, position);
    case DType::float16:
      return static_cast<double>(float(load_element<Float16>(tensor, position)));
    case DType::bfloat16:
      return static_cast<double>(float(load_element<BFloat16>(tensor, position)));
    case DType::float32:
      return static_cast<double>(load_element<float>(tensor, position));
    case DType::float64:
      return load_element<double>(tensor, position);
    default:
      fail(ErrorKind::shape, "real numbers are needed here, not {}", name_of(tensor.dtype));
  }
}

double number_in(const Value& value) {
  if (value.integer() != nullptr) return static_cast<double>(*value.integer());
  return value.real() != nullptr ? *value.real() : std::nan("");
}

}  // namespace stoker
