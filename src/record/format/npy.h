// NumPy's file of one array.
#pragma once

#include <optional>

#include "image/codec/bytes.h"
#include "stoker/tensor.h"

namespace stoker {

bool starts_as_npy(FileBytes file);

// The array in row-major order and this machine's byte order. NumPy stores types that are not its
// own, such as bfloat16, with their width alone, so those need `opaque_type`. Throws decode errors.
Tensor read_npy(FileBytes file, std::optional<DType> opaque_type = {});

}  // namespace stoker
