#include "base/system/modules.h"

#include <dlfcn.h>

#include <filesystem>

namespace stoker {

void* find_in_module(const char* file, const char* symbol, std::string& cause) {
  static constexpr char kInThisLibrary = 0;
  Dl_info library{};
  dladdr(&kInThisLibrary, &library);
  const auto path = std::filesystem::path(library.dli_fname).replace_filename(file);
  void* module = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* entry = module != nullptr ? dlsym(module, symbol) : nullptr;
  if (entry == nullptr) cause = dlerror();
  return entry;
}

}  // namespace stoker
