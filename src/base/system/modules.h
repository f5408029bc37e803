#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace stoker {

// Loads an optional module, and returns one of its symbols, or null with the `cause`. It looks only
// beside this library, where the module is known to be of the same release.
void* find_in_module(const char* file, const char* symbol, std::string& cause);

// The files there whose names are `prefix`, perhaps something more, and ".so".
std::vector<std::string> modules_named(std::string_view prefix);

}  // namespace stoker
