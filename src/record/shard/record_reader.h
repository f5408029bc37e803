// Reads records, and fetches adjacent ones together.
//
// A reader is told which records it will be asked for. Small local records that follow each other
// then come with one system call, and remote ones with one request. In a shuffled epoch, adjacent
// remote records go to different batches and threads, so the loader's ReadPlan gives all of them
// one SharedFetch: whichever thread needs it first fetches the bytes, and the others wait.
#pragma once

#include <exception>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "base/memory/buffer_pool.h"
#include "record/format/record.h"
#include "record/shard/shard_index.h"

namespace stoker {

class Shard;
class ShardSet;

// The most bytes that adjacent remote records fetch together.
inline constexpr int64_t kLongestSharedFetch = 4 << 20;

// The bytes of `count` consecutive samples. They live until every sample has dropped its pointer.
class SharedFetch {
 public:
  int64_t first = 0;
  int64_t count = 0;

  // The samples may lie in several shards. `fetch` is called once for each.
  const std::vector<Chunk>& chunks_in(const Shard& shard,
                                      const std::function<std::vector<Chunk>()>& fetch);

 private:
  struct Result {
    std::vector<Chunk> chunks;
    std::exception_ptr error;
  };

  std::timed_mutex mutex_;
  std::map<const Shard*, Result> results_;
};

// The samples that one thread will read next, in order. It may skip some.
struct ReadSpan {
  std::span<const int64_t> indices;
  std::span<std::shared_ptr<SharedFetch>> fetches = {};  // one for each, or none

  // What to subtract from these indices for the source at hand, if that is part of a joined one.
  int64_t offset = 0;
};

class RecordReader {
 public:
  RecordReader(const ShardSet& shards, BufferPool& buffers) : shards_(shards), buffers_(buffers) {}

  // The span's memory must stay valid until the next call.
  void expect(const ReadSpan& span);

  // The record is valid until the next call, which reuses its memory.
  Record& read(int64_t index);

 private:
  // The expected samples that are adjacent to the one being read.
  struct Adjacent {
    int64_t before = 0;
    int64_t after = 0;
    std::shared_ptr<SharedFetch> fetch = {};
  };

  Adjacent advance_to(int64_t index, bool is_remote);
  Chunk read_with_following(Shard& shard, int64_t record, Extent extent, int64_t following);

  const ShardSet& shards_;
  BufferPool& buffers_;
  Record record_;
  std::vector<Extent> extents_;

  ReadSpan span_;
  size_t row_ = 0;      // in the span
  size_t run_end_ = 0;  // the row after the run of consecutive indices that row_ is in
  std::shared_ptr<SharedFetch> own_fetch_;  // of that run, if the span has no fetches

  const Shard* buffered_shard_ = nullptr;
  Chunk buffered_;  // local records that came with an earlier one
};

}  // namespace stoker
