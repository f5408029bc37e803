#pragma once

#include <functional>

#include "base/memory/buffer_pool.h"
#include "sample/sample.h"

namespace stoker {

// The bytes that the first fields' files would gain by becoming DecodedImages, or nothing if no
// file suits that. It reads their headers, and leaves a bad one for the ops to report.
std::optional<int64_t> growth_by_decoding(Sample& sample, size_t field_count);

// Arranges that when a worker first needs pixels of those files, it decodes them whole and calls
// `keep` with a copy of the sample as it is now, but decoded. Decoding here and now would put that
// work on the reader threads, which outnumber the cores that the loader may use.
void decode_once(Sample& sample, size_t field_count, BufferPool& buffers,
                 std::function<void(const Sample&)> keep);

}  // namespace stoker
