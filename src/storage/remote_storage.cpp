#include "storage/remote_storage.h"

#include <atomic>

#include "base/fail.h"
#include "base/hash.h"
#include "base/lists.h"
#include "base/system/system.h"

namespace stoker {
namespace {

std::atomic<ConnectToStorage> storage_connector = nullptr;

FileEntry entry_in(const Value& described) {
  const List& parts = *described.list();
  return {*parts[0].text(), *parts[1].integer(), *parts[2].text()};
}

class RemoteStorage final : public Storage {
 public:
  explicit RemoteStorage(Handle client) : client_(std::move(client)) {}

  bool is_remote() const override { return true; }
  std::string absolute(const std::string& path) const override { return path; }

  std::vector<std::optional<FileEntry>> look_up(
      const std::vector<std::string>& paths) const override {
    const Value found = client_->call({"look_up", List(paths.begin(), paths.end())});
    return mapped(*found.list(), [](const Value& each) {
      return each.is_null() ? std::nullopt : std::optional(entry_in(each));
    });
  }

  std::vector<FileEntry> match(const std::string& pattern) const override {
    const Value found = client_->call({"match", pattern});
    return mapped(*found.list(), entry_in);
  }

  std::vector<ListedFolder> list(const std::string& root,
                                 const ListingRules& rules) const override {
    const Value found = client_->call({"list", root});
    std::vector<std::string_view> paths;
    for (const Value& each : *found.list()) paths.emplace_back(*each.text());
    return group_by_folder(paths, rules);
  }

  std::vector<std::string> children(const std::string& folder) const override {
    const Value found = client_->call({"children", folder});
    std::vector<std::string> names;
    for (const Value& each : *found.list()) {
      const std::string& name = *each.text();
      if (!is_clutter(name.substr(0, name.find('/')))) names.push_back(name);
    }
    return names;
  }

  std::optional<uint64_t> version_of(const std::string& path) const override {
    const Value version = client_->call({"version", path});
    return version.text()->empty() ? std::nullopt : std::optional(hash_text(*version.text()));
  }

  Tensor read(const std::string& path, BufferPool* /*buffers*/) const override {
    return *client_->call({"read", path}).tensor();
  }

  Tensor read_range(const FileEntry& file, int64_t offset, int64_t count,
                    BufferPool* /*buffers*/) const override {
    const Tensor room = ranges_.lease_bytes(count);
    if (count == 0) return room;
    const Value other = client_->call({"read_into", file.path, offset, file.size, room});
    return other.is_null() ? room : *other.tensor();
  }

 private:
  Handle client_;

  // Most callers bring no pool, and with malloc each reader thread's arena would keep its peak.
  // Ranges vary in size and come in waves, so new buffers are often mapped. Huge pages make that
  // cheap.
  mutable BufferPool ranges_{shared_huge_pages()};
};

}  // namespace

void set_storage_connector(ConnectToStorage connect) { storage_connector = connect; }

StoragePointer open_remote_storage(const std::string& url, const StorageOptions& options) {
  const ConnectToStorage connect = storage_connector;
  if (connect == nullptr) {
    fail(ErrorKind::argument,
         "{}: remote storage is read through Python's fsspec. From C++, mount the bucket.", url);
  }
  return std::make_shared<RemoteStorage>(connect(url, options));
}

}  // namespace stoker
