#pragma once

namespace stoker {

// Hands the system the pages that malloc keeps idle, which glibc does for each thread apart.
void release_free_memory();

}  // namespace stoker
