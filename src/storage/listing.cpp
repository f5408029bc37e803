#include "storage/listing.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <filesystem>
#include <map>
#include <memory>
#include <set>

#include "base/lists.h"
#include "base/system/parallel.h"
#include "base/system/thread_context.h"
#include "storage/file.h"

namespace stoker {
namespace {

// More than the cores, because a network file system spends its time waiting.
constexpr int kListingThreads = 16;

using FolderId = std::pair<uint64_t, uint64_t>;  // device and inode

struct FoundFolder {
  std::string path;
  FolderId id;
  bool is_link = false;
};

struct FolderContent {
  NameList files;
  std::vector<FoundFolder> folders;
};

NameList sorted_names(const std::string& terminated) {
  std::vector<std::string_view> names;
  for (size_t at = 0; at < terminated.size(); at += names.back().size() + 1) {
    names.emplace_back(terminated.c_str() + at);
  }
  std::ranges::sort(names);
  return NameList(names);
}

FolderContent read_folder(const std::string& root, const std::string& path,
                          const ListingRules& rules) {
  const std::string full = path.empty() ? root : root + "/" + path;
  const std::unique_ptr<DIR, int (*)(DIR*)> folder(opendir(full.c_str()), &closedir);
  if (!folder) fail_on_file(full, "list the folder", errno);
  FolderContent content;
  std::string files;
  for (int64_t seen = 1;; ++seen) {
    if (seen % 4096 == 0) check_interrupt();
    errno = 0;
    const dirent* entry = readdir(folder.get());
    if (entry == nullptr) break;
    const std::string_view name = entry->d_name;
    if (name == "." || name == ".." || (!rules.hidden && is_clutter(name))) continue;
    struct stat status {};
    // A broken link counts as a file, so that reading it reports it.
    const bool is_file = entry->d_type == DT_REG ||
                         fstatat(dirfd(folder.get()), entry->d_name, &status, 0) != 0 ||
                         S_ISREG(status.st_mode);
    if (is_file && rules.wants_file(name)) files.append(name).push_back('\0');
    if (!is_file && S_ISDIR(status.st_mode)) {
      const FolderId id(status.st_dev, status.st_ino);
      fstatat(dirfd(folder.get()), entry->d_name, &status, AT_SYMLINK_NOFOLLOW);
      const bool is_link = S_ISLNK(status.st_mode);
      if (is_link && !rules.follow_links && !path.empty()) continue;
      content.folders.push_back({(path.empty() ? "" : path + "/").append(name), id, is_link});
    }
  }
  if (errno != 0) fail_on_file(full, "list the folder", errno);
  content.files = sorted_names(files);
  return content;
}

std::set<FolderId> ids_from_here_up(const std::string& root) {
  std::set<FolderId> ids;
  std::error_code ignored;  // listing the root reports it
  for (auto path = std::filesystem::canonical(root, ignored);; path = path.parent_path()) {
    struct stat status {};
    if (stat(path.c_str(), &status) == 0) ids.emplace(status.st_dev, status.st_ino);
    if (!path.has_relative_path()) return ids;
  }
}

void sort_folders(std::vector<ListedFolder>& folders) {
  std::ranges::sort(folders, [](const ListedFolder& a, const ListedFolder& b) {
    return std::pair(a.top(), std::string_view(a.path)) <
           std::pair(b.top(), std::string_view(b.path));
  });
}

bool has_clutter(std::string_view path) {
  for (size_t begin = 0, end = 0; begin < path.size(); begin = end + 1) {
    end = std::min(path.find('/', begin), path.size());
    if (is_clutter(path.substr(begin, end - begin))) return true;
  }
  return false;
}

}  // namespace

NameList::NameList(const std::vector<std::string_view>& names) {
  size_t letters = 0;
  for (const std::string_view name : names) letters += name.size();
  letters_.reserve(letters);
  ends_.reserve(names.size());
  for (const std::string_view name : names) {
    ends_.push_back(static_cast<uint32_t>(letters_.append(name).size()));
  }
}

bool is_clutter(std::string_view name) {
  constexpr std::array<std::string_view, 7> kClutter = {"__MACOSX",
                                                        "__pycache__",
                                                        "@eaDir",
                                                        "Thumbs.db",
                                                        "lost+found",
                                                        "$RECYCLE.BIN",
                                                        "System Volume Information"};
  return name.starts_with('.') || is_among(name, kClutter);
}

std::vector<ListedFolder> list_tree(const std::string& root, const ListingRules& rules) {
  const std::set<FolderId> outside = ids_from_here_up(root);
  std::set<std::pair<std::string, FolderId>> seen;
  std::vector<ListedFolder> listed;
  std::vector<FoundFolder> level(1);
  std::vector<FoundFolder> links;
  std::atomic<int64_t> files = 0;
  while (!level.empty()) {
    std::vector<FolderContent> contents(level.size());
    parallel_for(
        std::ssize(level), kListingThreads,
        [&](int64_t i) {
          contents[i] = read_folder(root, level[i].path, rules);
          files += static_cast<int64_t>(contents[i].files.size());
        },
        [&](int64_t) { report_progress("Listing files", files, 0); });

    std::vector<FoundFolder> found;
    for (size_t i = 0; i < level.size(); ++i) {
      listed.push_back({std::move(level[i].path), std::move(contents[i].files)});
      for (FoundFolder& folder : contents[i].folders) {
        (folder.is_link ? links : found).push_back(std::move(folder));
      }
    }
    // Links are followed after all real folders, so that a folder is listed under its real name.
    level.clear();
    for (std::vector<FoundFolder>* candidates : {&found, &links}) {
      if (!level.empty()) break;
      std::ranges::sort(*candidates, [](const auto& a, const auto& b) { return a.path < b.path; });
      for (FoundFolder& folder : *candidates) {
        const std::string top = folder.path.substr(0, folder.path.find('/'));
        if (!outside.contains(folder.id) && seen.emplace(top, folder.id).second) {
          level.push_back(std::move(folder));
        }
      }
      candidates->clear();
    }
  }
  sort_folders(listed);
  return listed;
}

std::vector<ListedFolder> group_by_folder(const std::vector<std::string_view>& paths,
                                          const ListingRules& rules) {
  std::map<std::string_view, std::vector<std::string_view>> by_folder = {{"", {}}};
  for (const std::string_view path : paths) {
    const size_t name_start = path.rfind('/') + 1;
    const std::string_view name = path.substr(name_start);
    const std::string_view folder = path.substr(0, std::max<size_t>(name_start, 1) - 1);
    if (!rules.hidden && has_clutter(folder)) continue;
    auto& names = by_folder[folder];
    if (!rules.hidden && is_clutter(name)) continue;
    if (!name.empty() && rules.wants_file(name)) names.push_back(name);
  }
  std::vector<ListedFolder> listed;
  for (auto& [folder, names] : by_folder) {
    std::ranges::sort(names);
    listed.push_back({std::string(folder), NameList(names)});
  }
  sort_folders(listed);
  return listed;
}

std::vector<std::string> list_children(const std::string& folder) {
  const FolderContent content = read_folder(folder, "", {[](std::string_view) { return true; }});
  const std::set<FolderId> outside = ids_from_here_up(folder);
  std::vector<std::string> names;
  for (size_t i = 0; i < content.files.size(); ++i) names.emplace_back(content.files[i]);
  for (const FoundFolder& child : content.folders) {
    if (!outside.contains(child.id)) names.push_back(child.path + "/");
  }
  return names;
}

}  // namespace stoker
