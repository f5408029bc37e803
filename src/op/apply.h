#pragma once

#include "op/operation.h"

namespace stoker {

// Runs an image op or a sample op on the first `field_count` fields of a sample. One draw moves
// all of its pictures.
void apply_op(const Operation& operation, uint64_t key, Sample& sample, size_t field_count);

}  // namespace stoker
