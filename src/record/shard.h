#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "record/inflated_copy.h"
#include "record/shard_index.h"
#include "storage/shared_read.h"
#include "storage/stash.h"
#include "storage/storage.h"

namespace stoker {

// What the shards of one source share.
struct ShardContext {
  const ShardFormat& format;
  StoragePointer storage;
  std::string cache;  // the folder for indexes and inflated copies, if there is one
  bool is_raw;
  Stash stash{64 << 20};
};

// One file of records. After one of the open methods, any number of threads may read it.
class Shard {
 public:
  Shard(ShardContext& context, FileEntry file) : context_(context), file_(std::move(file)) {}

  // From the cache, or by scanning the file. `count` is how many records it should have.
  void open(std::optional<int64_t> count);
  void open_with(ShardIndex index);

  // Reads nothing yet. Records are found as they are asked for, each after those before it.
  void open_as_stream(int64_t count);

  bool is_compressed() const;

  const FileEntry& file() const { return file_; }
  int64_t size() const { return count_; }
  int64_t content_size() const { return index_.size; }
  const ShardIndex& index() const { return index_; }  // not of a stream

  Record read(int64_t record, BufferPool& buffers, const Neighbours& neighbours);

  // The file, the record and, where known, its offset.
  std::string locate(int64_t record) const;

 private:
  std::string cache_path(std::string_view ending) const;
  bool load_index();
  void save_index() const;
  void scan();
  void check_count(int64_t count) const;

  Stash::Fetch fetcher() const;
  void walk_to(int64_t records);
  void finish_walk(ByteWindow& file);
  std::vector<Chunk> fetch(int64_t first, int64_t end, BufferPool* buffers);
  Tensor read_bytes(Extent extent, BufferPool* buffers);
  [[noreturn]] void fail_as_missing(int64_t record) const;

  ShardContext& context_;
  const FileEntry file_;
  ShardIndex index_;
  std::unique_ptr<InflatedCopy> copy_;
  int64_t count_ = 0;
  std::atomic<int64_t> found_ = 0;  // the index is final up to this record

  bool is_stream_ = false;
  std::timed_mutex walking_;
  int64_t fetched_ = 0;  // of a stream: the bytes up to here have passed through the stash
  bool has_ended_ = false;
};

}  // namespace stoker
