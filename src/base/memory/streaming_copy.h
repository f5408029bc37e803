#pragma once

#include <cstddef>

namespace stoker {

inline constexpr size_t kCacheLineBytes = 64;

// Writes straight to memory, which spares reading the target's old bytes into the cache. memcpy
// does so only for single copies of many megabytes.
void copy_past_cache(std::byte* target, const std::byte* source, size_t bytes);

}  // namespace stoker
