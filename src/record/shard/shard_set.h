#pragma once

#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "record/shard/shard.h"
#include "record/shard/shard_layout.h"

namespace stoker {

// More than there are cores, because threads that scan shards mostly wait.
inline constexpr int kScanningThreads = 16;

// A shard, and what is known of it before it is read.
struct ListedShard {
  FileEntry file;
  std::optional<int64_t> count = std::nullopt;
  std::optional<ShardIndex> index = std::nullopt;
};
using ShardList = std::vector<ListedShard>;

// The records of several shards, numbered through.
class ShardSet {
 public:
  // Scans the shards that have no index, except remote ones whose counts are all known.
  ShardSet(const ShardFormat& format, StoragePointer storage, ShardList list, bool is_raw = false);

  int64_t size() const { return layout_.shard_ends.empty() ? 0 : layout_.shard_ends.back(); }
  const Shard& shard(size_t number) const { return shards_[number]; }
  bool is_remote() const { return context_.storage->is_remote(); }
  const ShardLayout& shard_layout() const { return layout_; }
  uint64_t fingerprint() const { return fingerprint_; }

  // Returns `values`, filled from the cache or else by `fill`. `choice` tells columns apart.
  Tensor cached_column(uint64_t choice, const Tensor& values,
                       const std::function<void()>& fill) const;

  // The shard that holds a record, and the record's number in it.
  std::pair<Shard&, int64_t> find(int64_t index) const;
  std::string name(int64_t index) const;
  std::string locate(int64_t index) const;

 private:
  void warn_of_damage() const;

  mutable ShardContext context_;
  mutable std::deque<Shard> shards_;  // a stream learns its offsets as it is read
  mutable std::timed_mutex columns_mutex_;
  mutable std::map<uint64_t, Tensor> columns_;
  ShardLayout layout_;
  uint64_t fingerprint_ = 0;
};

}  // namespace stoker
