// From the strings and numbers of a record to tensors. What cannot be read is a decode error.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "image/codec/bytes.h"
#include "sample/decode_options.h"

namespace stoker {

// Whether a record's integers or floats can be delivered as this type.
constexpr bool is_castable(DType dtype) { return dtype <= DType::float64; }

// Writes the numbers as a type that is_castable().
void store_numbers(std::span<const int64_t> numbers, DType dtype, std::byte* out);
void store_numbers(std::span<const float> numbers, DType dtype, std::byte* out);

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
