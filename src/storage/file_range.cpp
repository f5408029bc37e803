#include "storage/file_range.h"

#include "base/fail.h"

namespace stoker {

FileRange FileRange::of_whole(StoragePointer storage, const std::string& path) {
  std::optional<FileEntry> file = storage->look_up({path}).front();
  if (!file) fail(ErrorKind::not_found, "{}: there is no such file.", path);
  const int64_t size = file->size;
  return {std::move(storage), std::move(*file), 0, size};
}

}  // namespace stoker
