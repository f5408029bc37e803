#include "source/annotated/stored_names.h"

#include <algorithm>

#include "base/text.h"
#include "source/splits.h"

namespace stoker {

std::string StoredNames::find(std::string_view path) {
  const auto is_ascii = [](std::string_view text) {
    return std::ranges::all_of(text, [](uint8_t byte) { return byte < 0x80; });
  };
  std::string stored;
  while (!is_ascii(path)) {
    const size_t length = std::min(path.find('/'), path.size() - 1) + 1;
    std::string name(path.substr(0, length));  // a folder's ends in "/", as in a listing
    path.remove_prefix(length);
    if (!is_ascii(name)) {
      const Folder& folder = listing_of(stored);
      const auto other = folder.by_nfc.find(to_nfc(name));
      if (other != folder.by_nfc.end() && !folder.names.contains(name)) name = other->second;
    }
    stored += name;
  }
  return stored.append(path);
}

const StoredNames::Folder& StoredNames::listing_of(const std::string& folder) {
  const auto [entry, is_new] = folders_.try_emplace(folder);
  Folder& listing = entry->second;
  if (!is_new) return listing;
  try_reading([&] {
    const std::string path = folder.starts_with('/') ? folder : join_path(root_, folder);
    for (const std::string& name : storage_.children(path)) {
      listing.names.insert(name);
      listing.by_nfc.emplace(to_nfc(name), name);
    }
  });
  return listing;
}

}  // namespace stoker
