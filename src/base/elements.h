// Reads single numbers from tensors of any real type. It is for metadata, and too slow for pixels.
#pragma once

#include "stoker/value.h"

namespace stoker {

// Returns the element at a flat position as a bool, an integer or a real, by the tensor's type.
Value element_at(const Tensor& tensor, int64_t position);

// An integer or real as a double; NaN for anything else.
double number_in(const Value& value);

}  // namespace stoker
