#include "storage/cache_folder.h"

#include <array>
#include <bit>
#include <cstdlib>
#include <utility>

#include "base/hash.h"
#include "stoker/error.h"
#include "storage/file.h"

namespace stoker {
namespace {

using CacheChecksum = std::array<uint8_t, sizeof(uint64_t)>;

CacheChecksum cache_checksum(std::span<const uint8_t> bytes) {
  return std::bit_cast<CacheChecksum>(
      hash_text({reinterpret_cast<const char*>(bytes.data()), bytes.size()}));
}

}  // namespace

std::string cache_folder() {
  constexpr std::array<std::pair<const char*, const char*>, 3> kPlaces = {
      {{"STOKER_CACHE_DIR", ""}, {"XDG_CACHE_HOME", "/stoker"}, {"HOME", "/.cache/stoker"}}};
  for (const auto& [variable, below] : kPlaces) {
    const char* folder = std::getenv(variable);
    if (folder != nullptr && *folder != '\0') return std::string(folder) + below;
  }
  return {};
}

bool load_from_cache(const std::string& name, std::span<uint8_t> bytes) {
  if (cache_folder().empty()) return false;
  try {
    const File file(cache_folder() + "/" + name);
    CacheChecksum stored{};
    file.read(0, stored);
    file.read(std::ssize(stored), bytes);
    return stored == cache_checksum(bytes);
  } catch (const Error&) {
    return false;
  }
}

void store_in_cache(const std::string& name, std::span<const uint8_t> bytes) {
  if (cache_folder().empty()) return;
  try {
    DraftFile draft(cache_folder() + "/" + name);
    draft.append(cache_checksum(bytes));
    draft.append(bytes);
    draft.publish();
  } catch (const Error&) {
    // It is worked out again next time.
  }
}

}  // namespace stoker
