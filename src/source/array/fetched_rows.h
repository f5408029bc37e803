// The rows of an array that cannot be mapped, because its file is remote or in a zip file.
#pragma once

#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include "base/memory/strided.h"
#include "storage/storage.h"

namespace stoker {

// Keeps the blocks that a source fetched last, since a request costs far more than its bytes and
// small rows lie close together. Any number of threads may use it at once.
class BlockCache {
 public:
  static constexpr int64_t kBlockBytes = 16 << 10;

  // Calls `fetch` unless the block is there, or another thread is fetching it.
  Tensor get(const void* file, int64_t block, const std::function<Tensor()>& fetch);

 private:
  static constexpr size_t kMostBlocks = (256 << 20) / kBlockBytes;

  using Key = std::pair<const void*, int64_t>;
  struct Block {
    std::timed_mutex fetching;
    std::optional<Tensor> bytes;
  };
  using Blocks = std::list<std::pair<Key, std::shared_ptr<Block>>>;

  std::mutex mutex_;
  Blocks newest_first_;
  std::map<Key, Blocks::iterator> by_key_;
};

class FetchedRows {
 public:
  // `layout` has no data. Its rows are dense, and start at `offset` in the file.
  FetchedRows(StridedArray layout, StoragePointer storage, FileEntry file, int64_t offset,
              std::shared_ptr<BlockCache> cache);

  bool is_remote() const { return storage_->is_remote(); }

  // Returns `count` rows that are `spacing` rows apart, in this machine's byte order.
  Tensor rows(int64_t first, int64_t count, int64_t spacing = 1) const;

  // Hashes the type, the shape and a few values of the first row.
  uint64_t fingerprint(uint64_t seed) const;

 private:
  Tensor bytes(int64_t start, int64_t count) const;

  StridedArray layout_;
  StoragePointer storage_;
  FileEntry file_;
  int64_t offset_;
  std::shared_ptr<BlockCache> cache_;
};

}  // namespace stoker
