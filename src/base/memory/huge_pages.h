#pragma once

#include "base/memory/buffer_pool.h"

namespace stoker {

// Cuts buffers that are too small for a huge page of their own out of shared ones. A batch of
// several such fields then costs few address translations, which are dear in a virtual machine.
PageSource shared_huge_pages();

}  // namespace stoker
