#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace stoker {

// Many names in one string, with four bytes of overhead for each.
class NameList {
 public:
  NameList() = default;
  explicit NameList(const std::vector<std::string_view>& names);

  size_t size() const { return ends_.size(); }
  std::string_view operator[](size_t index) const {
    const size_t begin = index == 0 ? 0 : ends_[index - 1];
    return std::string_view(letters_).substr(begin, ends_[index] - begin);
  }

 private:
  std::string letters_;
  std::vector<uint32_t> ends_;
};

struct ListedFolder {
  std::string path;  // below the root, with "/" between its parts; empty for the root itself
  NameList files;    // sorted

  // The first part of the path.
  std::string_view top() const { return std::string_view(path).substr(0, path.find('/')); }
};

struct ListingRules {
  std::function<bool(std::string_view name)> wants_file;
  // Applies to folder links below the top level; others are always followed.
  bool follow_links = true;
  bool hidden = false;  // also list dot files, and the folders that systems leave behind
};

// Whether this is a dot file, or something like __MACOSX that systems leave among users' files.
bool is_clutter(std::string_view name);

// Lists `root` and every folder below it, in parallel, sorted by top() and then by path. Within one
// top folder, a folder is listed once however many links lead to it. Links back to the root or
// above it are ignored.
std::vector<ListedFolder> list_tree(const std::string& root, const ListingRules& rules);

// The same from paths, for storage that has no folders of its own. A folder's path ends in "/".
std::vector<ListedFolder> group_by_folder(const std::vector<std::string_view>& paths,
                                          const ListingRules& rules);

// The names directly in `folder`, as list_tree() would find them. A sub-folder's ends in "/".
std::vector<std::string> list_children(const std::string& folder);

}  // namespace stoker
