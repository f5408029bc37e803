#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "record/shard/inflated_copy.h"
#include "record/shard/shard_index.h"
#include "storage/prefetch_buffer.h"
#include "storage/storage.h"

namespace stoker {

inline constexpr int64_t kLargestRequest = 8 << 20;

// What the shards of one source share.
struct ShardContext {
  const ShardFormat& format;
  StoragePointer storage;
  bool is_raw;
  DiskCache cache = DiskCache();
  InflationSpace inflation_space{cache};
  PrefetchBuffer prefetched{64 << 20};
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
  std::optional<uint64_t> version() const;  // as Storage::version_of()
  int64_t size() const { return count_; }
  int64_t content_size() const { return index_.size; }
  const ShardIndex& index() const { return index_; }  // not of a stream

  // False for a compressed remote shard too, since its inflated copy is read instead.
  bool is_read_remotely() const { return !copy_ && context_.storage->is_remote(); }

  // The parts that RecordReader reads with. fetch() gives a chunk for each stretch of the file that
  // the records from `first` to `end` cover, and parse() finds the features in a record's chunks.
  void find_extents(int64_t record, std::vector<Extent>& extents);
  std::vector<Chunk> fetch(int64_t first, int64_t end);
  Tensor read_bytes(Extent extent, BufferPool* buffers);
  void parse(int64_t number, Record& record) const;

  // The file, the record and, where known, its offset.
  std::string locate(int64_t record) const;

 private:
  std::optional<CacheKey> cache_key(CacheKind kind) const;
  std::unique_ptr<InflatedCopy> new_copy() const;
  bool load_index();
  void save_index() const;
  void scan();
  void check_count(int64_t count) const;

  PrefetchBuffer::Fetch fetcher() const;
  bool is_found(int64_t record) const { return record < found_ || record >= found_from_; }

  // Of a stream, in shard_stream.cpp.
  void find_records(int64_t first, int64_t end);
  void walk_forwards(int64_t end);
  void walk_near_end(int64_t first);
  void finish_walk(ByteWindow& file, int64_t offset);
  int64_t generous_size_of(int64_t records) const;

  ShardContext& context_;
  const FileEntry file_;
  ShardIndex index_;
  std::unique_ptr<InflatedCopy> copy_;
  int64_t count_ = 0;

  // The offsets of records before `found_`, and from `found_from_` on, no longer change, so any
  // thread may read them without a lock. Only a stream has records between the two.
  std::atomic<int64_t> found_ = 0;
  std::atomic<int64_t> found_from_ = INT64_MAX;

  bool is_stream_ = false;
  std::timed_mutex walking_;
  Extent unfetched_;  // the other bytes of a stream have passed through the prefetch buffer
  bool has_ended_ = false;
};

}  // namespace stoker
