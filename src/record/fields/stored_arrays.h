// From the strings and numbers of a record to tensors. What cannot be read is a decode error.
#pragma once

#include <span>
#include <string>

#include "base/elements.h"
#include "image/codec/bytes.h"
#include "sample/decode_options.h"

namespace stoker {

// Whether a record's integers or floats can be delivered as this type.
constexpr bool is_castable(DType dtype) { return dtype <= DType::float64; }

// Writes the numbers as a type that is_castable().
template <class Number>
void store_numbers(std::span<const Number> numbers, DType dtype, std::byte* out) {
  if (dtype == (std::is_integral_v<Number> ? DType::int64 : DType::float32)) {
    std::ranges::copy(std::as_bytes(numbers), out);
    return;
  }
  for (const Number number : numbers)
    store_number(number, dtype, std::exchange(out, out + size_of(dtype)));
}

Tensor cast_to(DType dtype, const Tensor& array);

bool starts_as_gzip(FileBytes bytes);

// The content of gzip or zlib data.
std::string inflate_string(FileBytes compressed);

// An NPY file that may be inside gzip.
Tensor array_from_npy(FileBytes file, std::optional<DType> opaque_type);

// Raw values. One extent may be -1.
Tensor array_from_values(FileBytes values, DType dtype, std::span<const int64_t> extents);

// (height, width, channels), as the file stores it, whatever its EXIF orientation.
Tensor array_from_image(FileBytes file, const DecodeOptions& options);

// At least one array, and all of one shape and type.
Tensor stack_arrays(std::span<const Tensor> arrays);

}  // namespace stoker
