// macOS stores an accented letter as two characters, so a path in an annotation file may be spelled
// in another Unicode form than the file's own name.
#pragma once

#include <string>
#include <unordered_map>
#include <unordered_set>

#include "storage/storage.h"

namespace stoker {

class StoredNames {
 public:
  // `storage` outlives this object.
  StoredNames(const Storage& storage, std::string root)
      : storage_(storage), root_(std::move(root)) {}

  // `path`, which starts from the root, as it is stored. Only folders that should hold a name which
  // is not ASCII are listed, once each.
  std::string find(std::string_view path);

 private:
  struct Folder {
    std::unordered_set<std::string> names;
    std::unordered_map<std::string, std::string> by_nfc;
  };

  const Folder& listing_of(const std::string& folder);

  const Storage& storage_;
  std::string root_;
  std::unordered_map<std::string, Folder> folders_;
};

}  // namespace stoker
