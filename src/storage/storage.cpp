#include "storage/storage.h"

#include <glob.h>
#include <sys/stat.h>

#include <cerrno>
#include <filesystem>
#include <set>

#include "base/fail.h"
#include "base/lists.h"
#include "base/system/system.h"
#include "base/text.h"
#include "storage/file.h"
#include "storage/open_files.h"
#include "storage/remote_storage.h"
#include "storage/zip_storage.h"

namespace stoker {
namespace {

// No image within the pixel limit is this large, but a stray video or disk image may be.
constexpr int64_t kLargestWholeFile = int64_t{4} << 30;

// glob(3) has no "**", so this tries no folder in its place, then one, and so on while any exist.
std::set<std::string> glob_at_any_depth(const std::string& pattern) {
  if (pattern.ends_with("/**")) return glob_at_any_depth(pattern + "/*");
  if (const size_t at = pattern.find("/**/"); at != std::string::npos) {
    std::set<std::string> paths;
    std::string folders = pattern.substr(0, at + 1);
    for (; !glob_at_any_depth(folders).empty(); folders += "*/") {
      paths.merge(glob_at_any_depth(folders + pattern.substr(at + 4)));
    }
    return paths;
  }
  glob_t found{};
  const std::unique_ptr<glob_t, void (*)(glob_t*)> release(&found, &globfree);
  glob(pattern.c_str(), GLOB_NOSORT, nullptr, &found);
  return {found.gl_pathv, found.gl_pathv + found.gl_pathc};
}

class LocalStorage final : public Storage {
 public:
  LocalStorage() {
    std::error_code gone;  // absolute paths work without it
    base_ = std::filesystem::current_path(gone).string();
  }
  ~LocalStorage() override { close_files_of(this); }

  bool is_remote() const override { return false; }

  std::string absolute(const std::string& path) const override {
    return path.starts_with('/') ? path : join_path(base_, path);
  }

  std::vector<std::optional<FileEntry>> look_up(
      const std::vector<std::string>& paths) const override {
    return mapped(paths, [&](const std::string& path) { return entry_of(path); });
  }

  std::vector<FileEntry> match(const std::string& pattern) const override {
    const std::string base = pattern.starts_with('/') ? "" : join_path(base_, "");
    std::vector<FileEntry> entries;
    for (const std::string& path : glob_at_any_depth(escape_wildcards(base) + pattern)) {
      if (auto entry = entry_of(path.substr(base.size()))) entries.push_back(*entry);
    }
    return entries;
  }

  std::vector<ListedFolder> list(const std::string& root,
                                 const ListingRules& rules) const override {
    return list_tree(root, rules);
  }

  std::vector<std::string> children(const std::string& folder) const override {
    return list_children(absolute(folder));
  }

  bool is_known_folder(const std::string& path) const override { return is_folder(absolute(path)); }

  std::optional<uint64_t> version_of(const std::string& path) const override {
    return version_of_file(absolute(path));
  }

  Tensor read(const std::string& path, BufferPool* buffers) const override {
    const File file(absolute(path), path);
    if (file.size() > kLargestWholeFile) {
      fail(ErrorKind::decode, "{}: the file has {} bytes; the limit for one file is {}.", path,
           with_commas(file.size()), with_commas(kLargestWholeFile));
    }
    return file.read(0, file.size(), buffers);
  }

  Tensor read_range(const FileEntry& file, int64_t offset, int64_t count,
                    BufferPool* buffers) const override {
    const auto open = [&] { return std::make_shared<File>(absolute(file.path), file.path); };
    const FilePointer opened = keep_open(this, file.path, open);
    Tensor bytes = opened->read(offset, count, buffers);
    if (!opened->still_has(file.size, file.modified_nanoseconds)) {
      opened->read(file.size - 1, 1, nullptr);  // This throws if the file has been cut short.
      fail(ErrorKind::state,
           "{}: the file was modified after it was opened. Open the source again to read the new "
           "content.",
           file.path);
    }
    return bytes;
  }

 private:
  std::optional<FileEntry> entry_of(const std::string& path) const {
    struct stat status {};
    if (stat(absolute(path).c_str(), &status) != 0) {
      if (errno == EACCES) fail_on_file(path, "open the file", errno);
      return std::nullopt;
    }
    if (!S_ISREG(status.st_mode)) return std::nullopt;
    // Copying a file can preserve its modification time, but not its status change time.
    const timespec changed = times_of(status).changed;
    return FileEntry{path, status.st_size, fmt::format("{}.{}", changed.tv_sec, changed.tv_nsec),
                     in_nanoseconds(times_of(status).modified)};
  }

  std::string base_;
};

}  // namespace

void StorageOptions::declare(Parameters& parameters) {
  parameters.optional("storage_options", storage_options, "For fsspec's file system.");
  parameters.optional("timeout", timeout, "Seconds that a remote read may make no progress.",
                      between(0.01, 1e6));
}

std::optional<std::string> Storage::read_if_present(const std::string& path) const {
  try {
    if (!is_remote() && !look_up({path}).front()) return std::nullopt;
    const Tensor content = read(path, nullptr);
    return std::string(content.text());
  } catch (const Error& error) {
    // A bucket that cannot be listed reports a missing file as "forbidden".
    const bool is_hidden = is_remote() && error.kind() == ErrorKind::read;
    if (error.kind() == ErrorKind::not_found || is_hidden) return std::nullopt;
    throw;
  }
}

StoragePointer open_storage(const std::string& path, const StorageOptions& options) {
  if (!options.storage_options.is_null() && options.storage_options.dict() == nullptr) {
    fail(ErrorKind::argument_type, "storage_options must be a dict.");
  }
  return with_zip_files(is_url(path) ? open_remote_storage(path, options)
                                     : std::make_shared<LocalStorage>());
}

std::string escape_wildcards(std::string_view path) {
  if (is_url(path)) return std::string(path);  // fsspec has no escape character
  std::string escaped;
  for (const char c : path) {
    if (std::string_view("*?[\\").find(c) != std::string_view::npos) escaped += '\\';
    escaped += c;
  }
  return escaped;
}

std::string join_path(std::string_view folder, std::string_view name) {
  return fmt::format("{}{}{}", folder, folder.empty() || folder.ends_with('/') ? "" : "/", name);
}

std::string_view folder_part(std::string_view path) { return path.substr(0, path.rfind('/') + 1); }
std::string_view name_part(std::string_view path) { return path.substr(path.rfind('/') + 1); }

}  // namespace stoker
