#pragma once

#include <string>

namespace stoker {

// Loads an optional module, and returns one of its symbols, or null with the `cause`. It looks only
// beside this library, where the module is known to be of the same release.
void* find_in_module(const char* file, const char* symbol, std::string& cause);

}  // namespace stoker
