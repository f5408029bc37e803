#pragma once

#include <cstddef>

namespace stoker {

inline constexpr size_t kCacheLineBytes = 64;

// Copies with non-temporal stores, which avoid reading the target's old bytes into the cache.
// memcpy uses them only for single copies of many megabytes.
void copy_past_cache(std::byte* target, const std::byte* source, size_t bytes);

}  // namespace stoker
