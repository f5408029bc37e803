#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace stoker {

// STOKER_CACHE_DIR, or else "stoker" in the user's cache folder. It may not exist yet, and is empty
// when the user has no home.
std::string cache_folder();

// STOKER_CACHE_LIMIT in bytes, if it is set. Throws if it is not a size such as 500MB or 1.5 GiB.
std::optional<int64_t> given_cache_limit();

// The same for any variable that holds a size.
std::optional<int64_t> size_in_environment(const char* variable);

}  // namespace stoker
