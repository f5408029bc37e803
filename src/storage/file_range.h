#pragma once

#include "storage/storage.h"

namespace stoker {

// A stretch of a file, such as a member of a tar file, that can be read in parts.
struct FileRange {
  StoragePointer storage;
  FileEntry file;
  int64_t offset = 0;
  int64_t size = 0;

  // Throws if there is no such file.
  static FileRange of_whole(StoragePointer storage, const std::string& path);
};

}  // namespace stoker
