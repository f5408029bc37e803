// A process-wide LRU cache of open shards. Ten thousand shards would exceed the limit on file
// descriptors, and opening one for each record is slow on a network file system.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "storage/file.h"

namespace stoker {

using FilePointer = std::shared_ptr<const File>;

// The file that `owner` has open under `path`, or else the result of `open`.
FilePointer keep_open(const void* owner, const std::string& path,
                      const std::function<FilePointer()>& open);

void close_files_of(const void* owner);

}  // namespace stoker
