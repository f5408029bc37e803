#include "storage/cache_folder.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <locale>
#include <sstream>
#include <utility>

#include "base/fail.h"
#include "base/text.h"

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

std::optional<int64_t> given_cache_limit() { return size_in_environment("STOKER_CACHE_LIMIT"); }

std::optional<int64_t> size_in_environment(const char* variable) {
  const char* text = std::getenv(variable);
  if (text == nullptr || *text == '\0') return std::nullopt;
  std::string size = lower_case(text);
  std::erase(size, ' ');
  if (size.ends_with('b')) size.pop_back();
  const size_t unit_start = std::min(size.find_first_of("kmgt"), size.size());
  const std::string unit = size.substr(unit_start);
  std::istringstream digits(size.substr(0, unit_start));
  digits.imbue(std::locale::classic());
  double bytes = 0;
  const bool is_binary = unit.size() == 2 && unit[1] == 'i';
  if (!(digits >> bytes) || !digits.eof() || bytes < 0 || (unit.size() > 1 && !is_binary)) {
    fail(ErrorKind::argument, "{} must be a number of bytes, or like '20GB'; got '{}'.", variable,
         text);
  }
  if (!unit.empty()) {
    bytes *= std::pow(is_binary ? 1024 : 1000, std::string_view(" kmgt").find(unit[0]));
  }
  return static_cast<int64_t>(std::min(bytes, 0x1p62));
}

}  // namespace stoker
