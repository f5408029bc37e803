#pragma once

#include <array>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "storage/nameless_file.h"
#include "storage/storage.h"
#include "storage/zip_directory.h"

namespace stoker {

// An open zip file. Paths start from its top, and have no "/" at either end. Any number of threads
// may use it at once.
//
// Zipping a folder wraps everything in a top folder of that name, and sometimes in the folders
// above it too. A path that is not found is looked for inside these wrapping folders.
class ZipArchive {
 public:
  ZipArchive(StoragePointer storage, FileEntry file);

  const FileEntry& file() const { return file_; }
  const ZipDirectory& directory() const { return *directory_; }

  std::optional<size_t> find_file(const std::string& path) const;

  // What the names in that folder start with. The empty path gives the folder that was zipped.
  std::optional<std::string> find_folder(const std::string& path) const;

  // The members that fit a pattern with *, **, ? and [].
  std::vector<size_t> match(const std::string& pattern) const;

  Tensor read(size_t member, BufferPool* buffers) const;
  Tensor read_range(size_t member, int64_t offset, int64_t count, BufferPool* buffers) const;

  // The path of the zip file and of a member in it, for errors.
  std::string shown(std::string_view path) const;

 private:
  void find_wrapping_folders();
  void check(size_t member, bool is_read_whole) const;
  bool is_inflated_in_memory(size_t member) const;
  Tensor recently_inflated(size_t member) const;
  int64_t content_offset(size_t member) const;

  StoragePointer storage_;
  FileEntry file_;
  std::shared_ptr<const ZipDirectory> directory_;
  std::vector<std::string> wrappers_ = {""};  // from the outside in, each ending in "/"
  std::string zipped_folder_;

  // Where the content of each member that is read in parts starts: in the zip file if it is stored,
  // and otherwise in `inflated_`.
  mutable std::timed_mutex parts_mutex_;
  mutable std::map<size_t, int64_t> content_offsets_;
  mutable std::optional<NamelessFile> inflated_;
  mutable int64_t inflated_bytes_ = 0;
  mutable std::deque<std::pair<size_t, Tensor>> recent_;  // members that are not put there
  mutable std::array<std::timed_mutex, 64> inflating_;    // so that threads do not repeat the work
};

}  // namespace stoker
