#pragma once

#include <mutex>
#include <optional>
#include <unordered_map>

#include "base/memory/buffer_pool.h"
#include "storage/nameless_file.h"

namespace stoker {

// Keeps numbered blobs in memory and then on disk, each within a budget. Nothing is evicted: under
// a shuffle that would only trade one hit for another.
//
// The disk part is a NamelessFile in the cache folder. The class is thread-safe. In a forked child
// it finds nothing and keeps nothing.
class BlobCache {
 public:
  BlobCache(int64_t memory_budget, int64_t disk_budget);

  // The result is not to be written to.
  std::optional<Tensor> find(int64_t number, BufferPool& buffers);

  bool has_room_for(int64_t bytes);
  void keep(int64_t number, const Tensor& blob);

 private:
  struct Entry {
    std::shared_ptr<void> memory;  // null if the blob is on disk
    int64_t offset = 0;
    int64_t size = 0;
  };

  const uint64_t process_;
  std::mutex mutex_;
  std::unordered_map<int64_t, Entry> entries_;
  int64_t memory_left_;
  int64_t disk_left_;
  std::optional<NamelessFile> file_;  // made on first use
};

}  // namespace stoker
