#include "base/system/modules.h"

#include <dlfcn.h>

#include <filesystem>

namespace stoker {
namespace {

std::filesystem::path beside_this_library(const char* file) {
  static constexpr char kInThisLibrary = 0;
  Dl_info library{};
  dladdr(&kInThisLibrary, &library);
  return std::filesystem::path(library.dli_fname).replace_filename(file);
}

}  // namespace

void* find_in_module(const char* file, const char* symbol, std::string& cause) {
  void* module = dlopen(beside_this_library(file).c_str(), RTLD_NOW | RTLD_LOCAL);
  void* entry = module != nullptr ? dlsym(module, symbol) : nullptr;
  if (entry == nullptr) cause = dlerror();
  return entry;
}

std::vector<std::string> modules_named(std::string_view prefix) {
  std::vector<std::string> names;
  std::error_code unlisted;
  for (const auto& file : std::filesystem::directory_iterator(beside_this_library("."), unlisted)) {
    std::string name = file.path().filename().string();
    if (name.starts_with(prefix) && name.ends_with(".so")) names.push_back(std::move(name));
  }
  return names;
}

}  // namespace stoker
