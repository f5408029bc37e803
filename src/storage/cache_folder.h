#pragma once

#include <string>

namespace stoker {

// STOKER_CACHE_DIR, or else "stoker" in the user's cache folder. It may not exist yet, and is empty
// when the user has no home.
std::string cache_folder();

}  // namespace stoker
