// Numbers in tensors of any real type. This is not for the pixel kernels.
#pragma once

#include <cmath>
#include <cstring>

#include "base/fail.h"
#include "base/half.h"
#include "base/text.h"
#include "stoker/value.h"

namespace stoker {

// Calls `visit` with a zero of the C++ type for `dtype`. Throws for complex numbers.
auto with_element_type(DType dtype, const auto& visit) {
  if (dtype == DType::boolean || dtype == DType::uint8) return visit(uint8_t{});
  if (dtype == DType::uint16) return visit(uint16_t{});
  if (dtype == DType::uint32) return visit(uint32_t{});
  if (dtype == DType::uint64) return visit(uint64_t{});
  if (dtype == DType::int8) return visit(int8_t{});
  if (dtype == DType::int16) return visit(int16_t{});
  if (dtype == DType::int32) return visit(int32_t{});
  if (dtype == DType::int64) return visit(int64_t{});
  if (dtype == DType::float16) return visit(Float16{});
  if (dtype == DType::bfloat16) return visit(BFloat16{});
  if (dtype == DType::float32) return visit(float{});
  if (dtype == DType::float64) return visit(double{});
  fail(ErrorKind::shape, "real numbers are needed here, not {}.", name_of(dtype));
}

// An int64 tensor of `value(0)` to `value(count - 1)`.
Tensor int64_column(int64_t count, const auto& value) {
  Tensor column = Tensor::allocate(DType::int64, {count});
  for (int64_t i = 0; i < count; ++i) column.as<int64_t>()[i] = static_cast<int64_t>(value(i));
  return column;
}

// Writes an integer or a real as one element of a type that is not complex.
template <class Number>
void store_number(Number number, DType dtype, std::byte* out) {
  const auto put = [&](auto value) { std::memcpy(out, &value, size_of(dtype)); };
  if (dtype == DType::boolean) return put(number != 0);
  if (dtype == DType::float16) return put(Float16(static_cast<float>(number)));
  if (dtype == DType::bfloat16) return put(BFloat16(static_cast<float>(number)));
  if (dtype == DType::float32) return put(static_cast<float>(number));
  if (dtype == DType::float64) return put(static_cast<double>(number));
  const bool fits = std::is_integral_v<Number> || std::abs(static_cast<double>(number)) < 0x1p63;
  put(fits ? static_cast<int64_t>(number) : 0);
}

// The same for a bool, an integer or a real in a Value.
void store_element(const Value& element, DType dtype, std::byte* out);

// Returns the element at a flat position as a bool, an integer or a real, by the tensor's type.
Value element_at(const Tensor& tensor, int64_t position);

// Returns the tensor itself if it has that type already.
Tensor as_float32(const Tensor& tensor);

// An integer or real as a double; NaN for anything else.
double number_in(const Value& value);

}  // namespace stoker
