#include "source/video/named_files.h"

#include <algorithm>
#include <map>

#include "base/fail.h"
#include "base/random.h"
#include "record/shard/shard_set.h"
#include "source/scan.h"

namespace stoker {
namespace {

// A file in a tar often ends with a line break.
std::string path_in_cell(std::string_view cell) {
  std::string path(cell.substr(0, cell.find_last_not_of(" \t\r\n") + 1));
  if (!is_url(path)) std::ranges::replace(path, '\\', '/');
  return path;
}

}  // namespace

NamedFiles::NamedFiles(std::shared_ptr<const Source> source, size_t field,
                       std::span<const int64_t> rows, const std::vector<PathRoot>& roots)
    : WrappedSource(std::move(source)), field_(field), files_(source_->size()) {
  ScanOptions options{"Reading the videos' paths", std::vector<bool>(schema().fields.size()),
                      source_->calls_user_code() ? 1 : kScanningThreads};
  options.wanted[field] = true;
  scan(*source_, rows, options, [&](ScanPart& part) {
    while (part.next()) {
      try {
        files_[rows[part.row()]].path = path_in_cell(part.read().fields[field].tensor.text());
      } catch (const Error& error) {
        if (error.kind() != ErrorKind::decode) throw;  // The row is reported when it is read.
      }
    }
  });
  std::map<std::pair<const PathRoot*, bool>, StoragePointer> storages;
  for (const int64_t row : rows) {
    File& file = files_[row];
    if (file.path.empty()) continue;
    const PathRoot& root =
        *std::prev(std::ranges::upper_bound(roots, row, {}, &PathRoot::first_row));
    if (!file.path.starts_with('/') && !is_url(file.path)) {
      file.path = join_path(root.folder, file.path);
    }
    // As in a table of images, the options are for the root's storage, or else the first address's.
    StoragePointer& storage = storages[{&root, is_url(root.folder) || is_url(file.path)}];
    if (!storage)
      storage = open_storage(is_url(root.folder) ? root.folder : file.path, root.storage);
    file.storage = storage;
    is_remote_ |= storage->is_remote();
  }
}

Access NamedFiles::access() const {
  return std::max(source_->access(), is_remote_ ? Access::remote : Access::local);
}

std::string NamedFiles::name(int64_t index) const {
  const std::string& path = files_[index].path;
  return path.empty() ? source_->name(index) : printable_address(path);
}

std::string NamedFiles::locate(int64_t index) const {
  if (files_[index].path.empty()) return source_->locate(index);
  return fmt::format("{} ({})", name(index), source_->locate(index));
}

std::optional<uint64_t> NamedFiles::sample_version(int64_t index) const {
  const File& file = files_[index];
  const std::optional<uint64_t> row = source_->sample_version(index);
  const auto version = row && file.storage ? file.storage->version_of(file.path) : std::nullopt;
  return version ? std::optional(make_key(*row, *version)) : std::nullopt;
}

FileRange NamedFiles::range_of(int64_t index, size_t /*field*/) const {
  const File& file = files_[index];
  if (!file.storage)
    fail(ErrorKind::decode, "its '{}' names no file.", schema().fields[field_].name);
  return FileRange::of_whole(file.storage, file.path);
}

}  // namespace stoker
