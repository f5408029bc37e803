#include "storage/cache_folder.h"

#include <array>
#include <cstdlib>
#include <utility>

namespace stoker {

std::string cache_folder() {
  constexpr std::array<std::pair<const char*, const char*>, 3> kPlaces = {
      {{"STOKER_CACHE_DIR", ""}, {"XDG_CACHE_HOME", "/stoker"}, {"HOME", "/.cache/stoker"}}};
  for (const auto& [variable, below] : kPlaces) {
    const char* folder = std::getenv(variable);
    if (folder != nullptr && *folder != '\0') return std::string(folder) + below;
  }
  return {};
}

}  // namespace stoker
