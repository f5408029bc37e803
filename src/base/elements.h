// Single numbers in and out of tensors of any real type. For metadata, not for pixels.
#pragma once

#include "stoker/value.h"

namespace stoker {

// The element at a flat position: a flag, an integer or a real, as the tensor's type is.
Value element_at(const Tensor& tensor, int64_t position);

// An integer or real as a double; NaN for anything else.
double number_in(const Value& value);

}  // namespace stoker
