// A compressed shard cannot be read from the middle, so it is inflated once into the disk cache.
#pragma once

#include <memory>
#include <mutex>
#include <string>

#include "codec/bytes.h"
#include "storage/storage.h"

namespace stoker {

// Whether a file that starts so is gzip or zlib.
bool is_deflated(FileBytes start);

// The name of a compression that stoker does not read, if the file starts as one.
std::string_view foreign_compression(FileBytes start);

class InflatedCopy {
 public:
  // With no `path`, or one that cannot be written, the copy is a temporary file.
  InflatedCopy(StoragePointer storage, FileEntry original, std::string path);
  InflatedCopy(const InflatedCopy&) = delete;
  InflatedCopy& operator=(const InflatedCopy&) = delete;
  ~InflatedCopy();

  // Takes over a copy that an earlier run left, if it has that size and was not touched since.
  bool adopt(int64_t size);

  // Inflates as far as the original allows, and says what stopped it early, if anything did.
  std::string make();

  int64_t size() const { return size_; }

  // Makes the copy again if it has been deleted.
  Tensor read(int64_t offset, int64_t count, BufferPool* buffers);

 private:
  StoragePointer storage_;
  FileEntry original_;
  std::timed_mutex mutex_;
  std::string path_;
  int64_t size_ = 0;
  int temporary_of_ = 0;  // the process that is to delete it
};

}  // namespace stoker
