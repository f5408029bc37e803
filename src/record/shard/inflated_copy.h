// A compressed shard cannot be read from the middle, so it is inflated once into the disk cache.
// What the cache cannot keep goes to a temporary file, which lasts as long as the source.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "image/codec/bytes.h"
#include "storage/disk_cache.h"
#include "storage/nameless_file.h"
#include "storage/storage.h"

namespace stoker {

// Whether a file that starts so is gzip or zlib.
bool is_deflated(FileBytes start);

// The name of a compression that stoker does not read, if the file starts as one.
std::string_view foreign_compression(FileBytes start);

// The disk space that the copies of one source share.
class InflationSpace {
 public:
  explicit InflationSpace(const DiskCache& cache) : cache_(cache) {}

  const DiskCache& cache() const { return cache_; }

  // Copies claim their room in the cache, so that a source's later copies never evict its earlier
  // ones. Once a claim has been refused, all others are.
  bool claim(int64_t bytes);
  void count_as_claimed(int64_t bytes) { claimed_ += bytes; }

  // One file serves all the copies, since thousands would not fit the limit on descriptors.
  std::shared_ptr<NamelessFile> temporary_file();

 private:
  const DiskCache& cache_;
  std::atomic<int64_t> claimed_ = 0;
  std::mutex mutex_;
  std::optional<int64_t> limit_;
  bool is_full_ = false;
  std::shared_ptr<NamelessFile> temporary_;
  uint64_t temporary_generation_ = 0;
};

class InflatedCopy {
 public:
  // With no `key`, the copy is temporary.
  InflatedCopy(InflationSpace& space, StoragePointer storage, FileEntry original,
               std::optional<CacheKey> key);
  InflatedCopy(const InflatedCopy&) = delete;
  InflatedCopy& operator=(const InflatedCopy&) = delete;
  ~InflatedCopy();

  // Takes over a copy that an earlier run left, if it has that size and was not touched since.
  bool adopt(int64_t size);

  // Inflates as far as the original allows, and says what stopped it early, if anything did.
  std::string make();

  int64_t size() const { return size_; }

  // Makes the copy again if it has been evicted or deleted.
  Tensor read(int64_t offset, int64_t count, BufferPool* buffers);

 private:
  // A stretch of the copy, which ends at `end`, and where it starts in the temporary file.
  struct Stretch {
    int64_t end;
    int64_t stored_at;
  };

  // Gives up, and returns nothing, when `write` returns false.
  std::optional<std::string> inflate_with(const std::function<bool(FileBytes)>& write) const;
  std::optional<std::string> make_in_cache();
  std::string make_temporary();
  std::shared_ptr<const File> open_cached() const;
  Tensor read_temporary(int64_t offset, int64_t count, BufferPool* buffers) const;

  InflationSpace& space_;
  StoragePointer storage_;
  FileEntry original_;
  std::optional<CacheKey> key_;
  int64_t size_ = 0;

  std::timed_mutex mutex_;
  std::atomic<bool> is_temporary_ = false;  // The two below never change once this is set.
  std::shared_ptr<NamelessFile> temporary_;
  std::vector<Stretch> stretches_;
};

}  // namespace stoker
