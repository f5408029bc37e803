// A sample's first fields as one block of bytes, for a cache that lives no longer than the process.
#pragma once

#include "sample/sample.h"

namespace stoker {

// Images are either still encoded or fully rendered.
int64_t blob_size(const Sample& sample, size_t field_count);
Tensor to_blob(const Sample& sample, size_t field_count);

// The fields share the blob's memory.
void from_blob(const Tensor& blob, Sample& sample, size_t field_count);

}  // namespace stoker
