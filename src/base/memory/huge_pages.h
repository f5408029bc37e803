#pragma once

#include "base/memory/buffer_pool.h"

namespace stoker {

// Lets buffers that are smaller than a huge page share huge pages. A batch of several such fields
// then causes few TLB misses, which are expensive in a virtual machine.
PageSource shared_huge_pages();

}  // namespace stoker
