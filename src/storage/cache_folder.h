#pragma once

#include <cstdint>
#include <span>
#include <string>

namespace stoker {

// STOKER_CACHE_DIR, or else "stoker" in the user's cache folder. It may not exist yet, and is empty
// when the user has no home.
std::string cache_folder();

// Fills `bytes` from the entry `name`, unless that is missing, damaged or of another size.
bool load_from_cache(const std::string& name, std::span<uint8_t> bytes);

// Does nothing where the cache cannot be written.
void store_in_cache(const std::string& name, std::span<const uint8_t> bytes);

}  // namespace stoker
