#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/memory/buffer_pool.h"
#include "storage/file_range.h"

namespace stoker {

// The extensions of image and video files, decoded or not, in lower case and without the dot.
const std::vector<std::string>& image_extensions();
const std::vector<std::string>& video_extensions();

// A test for file names that end in one of `extensions`, in any letter case.
std::function<bool(std::string_view)> has_extension(const std::vector<std::string>& extensions);

// Files below one root, numbered in the order in which their folders were added.
class FileTree {
 public:
  // Later changes of the working directory do not move the root.
  explicit FileTree(const std::string& root, const StorageOptions& options = {});

  std::vector<ListedFolder> list(const ListingRules& rules) const;
  void add(ListedFolder folder);

  int64_t size() const { return ends_.empty() ? 0 : ends_.back(); }
  const std::string& root() const { return shown_root_; }
  const std::string& absolute_root() const { return absolute_root_; }
  const Storage& storage() const { return *storage_; }
  bool is_remote() const { return storage_->is_remote(); }
  size_t folder_of(int64_t index) const;
  std::string relative_path(int64_t index) const;

  // Starts with the root as the user wrote it.
  std::string path(int64_t index) const;

  Tensor read(int64_t index, BufferPool& buffers) const;
  FileRange range(int64_t index) const;
  std::optional<uint64_t> version(int64_t index) const;  // as Storage::version_of()

  // A hash of the relative paths.
  uint64_t fingerprint() const { return fingerprint_; }

 private:
  StoragePointer storage_;
  std::string shown_root_;
  std::string absolute_root_;
  std::vector<ListedFolder> folders_;
  std::vector<int64_t> ends_;
  uint64_t fingerprint_ = 0;
};

}  // namespace stoker
