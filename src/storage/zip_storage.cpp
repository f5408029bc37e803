#include "storage/zip_storage.h"

#include <algorithm>
#include <filesystem>
#include <map>
#include <mutex>

#include "base/fail.h"
#include "base/hash.h"
#include "base/system/thread_context.h"
#include "base/text.h"
#include "storage/patterns.h"
#include "storage/zip_archive.h"

namespace stoker {
namespace {

// One way to read a path as a zip file and a path in it.
struct ZipSplit {
  std::string archive;
  std::string inside;
  bool may_be_refused = false;  // The signature may be only a part of the real one.
};

// A web address may have a query, which is the zip file's. It may come before or after the path in
// the archive, or in the middle, since sources append names to what they were given.
std::vector<ZipSplit> zip_splits(const std::string& path) {
  constexpr size_t kNone = std::string::npos;
  const size_t protocol = is_url(path) ? path.find("://") : kNone;
  const bool is_web = protocol != kNone && path.starts_with("http");
  const size_t query = is_web ? path.find('?') : kNone;
  const std::string_view address = std::string_view(path).substr(0, query);
  std::vector<ZipSplit> splits;
  for (size_t at = is_web ? address.find('/', protocol + 3) : 0; at < address.size();) {
    at = std::min(address.find('/', at + 1), address.size());
    if (!has_zip_ending(address.substr(0, at))) continue;
    // In a chain such as zip://train::s3://bucket/a.zip, fsspec opens the archive.
    if (protocol != kNone && address.find("::", protocol) != kNone) break;
    const std::string archive(address.substr(0, at));
    const std::string inside(address.substr(at));
    if (query == kNone) splits.push_back({archive, inside});
    for (size_t end = query; end < path.size();) {
      end = std::min(path.find('/', end + 1), path.size());
      splits.push_back({archive + path.substr(query, end - query), inside + path.substr(end),
                        path.find('=', end) != kNone});
    }
  }
  return splits;
}

std::string plain_zip_path(std::string_view path) {
  path.remove_prefix(std::min(path.find_first_not_of('/'), path.size()));
  std::string plain(path);
  if (plain.ends_with('.') || plain.find("./") != std::string::npos ||
      plain.find("//") != std::string::npos) {
    plain = std::filesystem::path(plain).lexically_normal().string();
  }
  if (plain.ends_with('/')) plain.pop_back();
  return plain == "." ? "" : plain;
}

class ZipStorage final : public Storage {
 public:
  explicit ZipStorage(StoragePointer outer) : outer_(std::move(outer)) {}

  bool is_remote() const override { return outer_->is_remote(); }
  std::string absolute(const std::string& path) const override { return outer_->absolute(path); }

  std::vector<std::optional<FileEntry>> look_up(
      const std::vector<std::string>& paths) const override {
    std::vector<std::optional<FileEntry>> entries(paths.size());
    std::vector<std::string> others;  // looked up together, which saves remote requests
    std::vector<size_t> positions;
    for (size_t i = 0; i < paths.size(); ++i) {
      if (const Place place = place_of_file(paths[i]); place.archive == nullptr) {
        others.push_back(paths[i]);
        positions.push_back(i);
      } else if (const auto member = place.archive->find_file(place.path)) {
        entries[i] = entry_of(*place.archive, *member, paths[i]);
      }
    }
    if (others.empty()) return entries;
    std::vector<std::optional<FileEntry>> found = outer_->look_up(others);
    for (size_t i = 0; i < found.size(); ++i) entries[positions[i]] = std::move(found[i]);
    return entries;
  }

  std::vector<FileEntry> match(const std::string& pattern) const override {
    for (const ZipSplit& split : zip_splits(pattern)) {
      const std::string inside = plain_zip_path(split.inside);
      if (inside.empty()) continue;
      std::vector<std::string> paths = {split.archive};
      if (!is_remote() || has_wildcards(split.archive)) {
        paths.clear();
        for (const FileEntry& file : outer_->match(split.archive)) paths.push_back(file.path);
      }
      std::vector<FileEntry> entries;
      for (const std::string& path : paths) {
        const ZipArchive* archive = archive_at({path, "", split.may_be_refused});
        for (const size_t member : archive ? archive->match(inside) : std::vector<size_t>()) {
          entries.push_back(
              entry_of(*archive, member, join_path(path, archive->directory().name(member))));
        }
      }
      if (!entries.empty()) return entries;
    }
    return outer_->match(pattern);
  }

  std::vector<ListedFolder> list(const std::string& root,
                                 const ListingRules& rules) const override {
    const Place place = place_of_folder(root);
    if (place.archive == nullptr) return outer_->list(root, rules);
    const ZipDirectory& directory = place.archive->directory();
    const std::string folder = require_folder(place);
    std::vector<std::string_view> paths;
    for (auto [index, end] = directory.below(folder); index < end; ++index) {
      paths.push_back(directory.name(index).substr(folder.size()));
    }
    std::vector<ListedFolder> listed = group_by_folder(paths, rules);
    refuse_if_unreadable(*place.archive, folder, listed);
    return listed;
  }

  std::vector<std::string> children(const std::string& folder) const override {
    const Place place = place_of_folder(folder);
    if (place.archive == nullptr) return outer_->children(folder);
    return place.archive->directory().children(require_folder(place));
  }

  bool is_known_folder(const std::string& path) const override {
    const Place place = place_of_folder(path);
    if (place.archive == nullptr) return outer_->is_known_folder(path);
    return place.archive->find_folder(place.path).has_value();
  }

  std::string real_folder(const std::string& path) const override {
    const Place place = place_of_folder(path);
    if (place.archive == nullptr) return path;
    const std::string folder = require_folder(place);
    std::string real = join_path(place.archive->file().path, folder);
    real.pop_back();
    return real;
  }

  Tensor read(const std::string& path, BufferPool* buffers) const override {
    const Place place = place_of_file(path);
    if (place.archive == nullptr) return outer_->read(path, buffers);
    return place.archive->read(require_member(place), buffers);
  }

  Tensor read_range(const FileEntry& file, int64_t offset, int64_t count,
                    BufferPool* buffers) const override {
    const Place place = place_of_file(file.path);
    if (place.archive == nullptr) return outer_->read_range(file, offset, count, buffers);
    return place.archive->read_range(require_member(place), offset, count, buffers);
  }

  std::optional<uint64_t> version_of(const std::string& path) const override {
    const Place place = place_of_file(path);
    if (place.archive == nullptr) return outer_->version_of(path);
    const FileEntry& file = place.archive->file();
    const std::optional<size_t> member = place.archive->find_file(place.path);
    if (!member || file.version.empty()) return std::nullopt;
    const ZipMember& entry = place.archive->directory().member(*member);
    return hash_text(fmt::format("{} {} {} {}", file.version, file.size, entry.offset, entry.crc));
  }

 private:
  struct Place {
    const ZipArchive* archive = nullptr;  // null outside zip files
    std::string path;
  };

  struct Slot {
    std::timed_mutex opening;
    bool is_known = false;
    std::unique_ptr<const ZipArchive> archive;
  };

  Place place_of_folder(const std::string& path) const {
    for (const ZipSplit& split : zip_splits(path)) {
      if (const ZipArchive* archive = archive_at(split)) {
        return {archive, plain_zip_path(split.inside)};
      }
    }
    return {};
  }

  // A zip file's own path is a plain file here, so that it can be looked up without being opened.
  Place place_of_file(const std::string& path) const {
    const std::vector<ZipSplit> splits = zip_splits(path);
    return splits.empty() || splits.front().inside.empty() ? Place() : place_of_folder(path);
  }

  // Null if no file has that path.
  const ZipArchive* archive_at(const ZipSplit& split) const {
    std::unique_lock finding(mutex_);
    Slot& slot = slots_[split.archive];
    finding.unlock();
    const auto opening = lock_interruptibly(slot.opening);
    if (slot.is_known) return slot.archive.get();
    std::optional<FileEntry> file;
    try {
      file = outer_->look_up({split.archive}).front();
    } catch (const Error& error) {
      if (!split.may_be_refused || error.kind() != ErrorKind::read) throw;
    }
    if (file) slot.archive = std::make_unique<ZipArchive>(outer_, *std::move(file));
    slot.is_known = true;
    return slot.archive.get();
  }

  static FileEntry entry_of(const ZipArchive& archive, size_t member, const std::string& path) {
    const FileEntry& file = archive.file();
    return {path, archive.directory().member(member).size, file.version, file.modified_nanoseconds};
  }

  [[noreturn]] static void fail_to_find(const Place& place, std::string_view what) {
    for (const ZipSplit& split : zip_splits(place.path)) {
      if (!place.archive->find_file(split.archive)) continue;
      fail(ErrorKind::argument,
           "{}: a zip file inside another is not read in place. Unpack the outer one.",
           place.archive->shown(split.archive));
    }
    const ZipDirectory& directory = place.archive->directory();
    fail(ErrorKind::not_found, "{}: the zip file has no such {}. Its top level holds: {}.",
         place.archive->shown(place.path), what, join(directory.children(""), 5));
  }

  static size_t require_member(const Place& place) {
    const std::optional<size_t> member = place.archive->find_file(place.path);
    if (!member) fail_to_find(place, "file");
    return *member;
  }

  static std::string require_folder(const Place& place) {
    std::optional<std::string> folder = place.archive->find_folder(place.path);
    if (!folder) fail_to_find(place, "folder");
    return *std::move(folder);
  }

  // A few members that cannot be read are bad samples, but on_error must not hide that all are.
  static void refuse_if_unreadable(const ZipArchive& archive, const std::string& root,
                                   const std::vector<ListedFolder>& listed) {
    std::string first;
    for (const ListedFolder& folder : listed) {
      for (size_t i = 0; i < folder.files.size(); ++i) {
        const std::string name = root + join_path(folder.path, folder.files[i]);
        const ZipMember& member = archive.directory().member(*archive.directory().find(name));
        const std::string obstacle = member.obstacle();
        if (obstacle.empty() && member.size > 0) return;
        if (first.empty() && !obstacle.empty()) first = archive.shown(name) + ": " + obstacle;
      }
    }
    if (!first.empty()) fail(ErrorKind::decode, "{}.", first);
  }

  StoragePointer outer_;
  mutable std::mutex mutex_;
  mutable std::map<std::string, Slot> slots_;
};

}  // namespace

StoragePointer with_zip_files(StoragePointer storage) {
  return std::make_shared<ZipStorage>(std::move(storage));
}

bool has_zip_ending(std::string_view name) {
  constexpr std::string_view kEnding = ".zip";
  return name.size() >= kEnding.size() &&
         lower_case(name.substr(name.size() - kEnding.size())) == kEnding;
}

bool names_zip_file(const std::string& path) { return !zip_splits(path).empty(); }

}  // namespace stoker
