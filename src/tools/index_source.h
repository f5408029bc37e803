#pragma once

#include "source/source.h"

namespace stoker {

// Builds the seek index of every JPEG that lacks one in samples [first, last) of `source`, and
// writes them to the disk cache. Returns the figures that `stoker index` prints. Throws if the
// cache cannot be written.
Dict index_source(const Source& source, int threads, int64_t first, int64_t last);

}  // namespace stoker
