// Where files come from: this machine, or an address such as gs://bucket/name. A source declares
// StorageOptions, calls open_storage() once, and gives is_remote() as its calls_host().
// Every storage treats a zip file as a folder too; zip_storage.h says how.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/address.h"
#include "base/memory/buffer_pool.h"
#include "base/params/parameters.h"
#include "storage/listing.h"

namespace stoker {

struct StorageOptions {
  Value storage_options;
  double timeout = 60;

  void declare(Parameters& parameters);
};

struct FileEntry {
  std::string path;
  int64_t size = 0;

  // This changes with the content: a time, or the server's tag. Where it is empty, nothing about
  // the file may be cached beyond this run.
  std::string version;

  int64_t modified_nanoseconds = 0;  // Only local files have this.
};

// Any number of threads may use it at once. Errors name the file.
class Storage {
 public:
  virtual ~Storage() = default;

  virtual bool is_remote() const = 0;

  // Returns a path that names the same file from any working directory.
  virtual std::string absolute(const std::string& path) const = 0;

  // Empty for each path that is not a file.
  virtual std::vector<std::optional<FileEntry>> look_up(
      const std::vector<std::string>& paths) const = 0;

  // The files that fit a pattern with *, **, ? and [], in no particular order.
  virtual std::vector<FileEntry> match(const std::string& pattern) const = 0;

  // As list_tree().
  virtual std::vector<ListedFolder> list(const std::string& root,
                                         const ListingRules& rules) const = 0;

  // As list_children(), in no particular order.
  virtual std::vector<std::string> children(const std::string& folder) const = 0;

  // Whether this is a folder on this machine, a zip file, or a folder in one. Other remote folders
  // would need a listing, and give false.
  virtual bool is_known_folder(const std::string& /*path*/) const { return false; }

  // A folder's path in full. It differs where a zip file's wrapping folder has been left out.
  virtual std::string real_folder(const std::string& path) const { return path; }

  // Refuses a file of more than 4 GiB. `buffers` may be null.
  virtual Tensor read(const std::string& path, BufferPool* buffers) const = 0;

  // Reads exactly `count` bytes. Local files stay open between calls where possible. If the file
  // changed after look_up(), this throws a state error, which on_error does not skip.
  virtual Tensor read_range(const FileEntry& file, int64_t offset, int64_t count,
                            BufferPool* buffers) const = 0;

  // Changes whenever what read() gives may have, and is much cheaper. Empty if that is not known.
  virtual std::optional<uint64_t> version_of(const std::string& /*path*/) const {
    return std::nullopt;
  }

  // For the small files that may lie beside the data.
  std::optional<std::string> read_if_present(const std::string& path) const;
};

using StoragePointer = std::shared_ptr<const Storage>;

// The storage that serves `path` and the paths like it. Relative ones stay tied to the present
// working directory.
StoragePointer open_storage(const std::string& path, const StorageOptions& options = {});

// A pattern that matches `path` alone.
std::string escape_wildcards(std::string_view path);

// "a/b" from "a" or "a/", and "b"; an empty folder is the working directory.
std::string join_path(std::string_view folder, std::string_view name);
std::string_view folder_part(std::string_view path);
std::string_view name_part(std::string_view path);

}  // namespace stoker
