// A sample's first fields as one block of bytes, for cache(). A blob holds this build's structs as
// they lie in memory, so only the same build may read it, and only after checking that it is whole.
#pragma once

#include "base/memory/buffer_pool.h"
#include "sample/sample.h"

namespace stoker {

// Whether a blob can hold these fields: tensors, files and DecodedImages, with at most the turns
// and resizes that a source plans.
bool fits_in_blob(const Sample& sample, size_t field_count);

// These three need fields that fit.
int64_t blob_size(const Sample& sample, size_t field_count);
Tensor to_blob(const Sample& sample, size_t field_count, BufferPool* buffers);  // may be null
uint64_t hash_of_fields(const Sample& sample, size_t field_count);

// Replaces the fields, which then share the blob's memory.
void from_blob(const Tensor& blob, Sample& sample, size_t field_count);

}  // namespace stoker
