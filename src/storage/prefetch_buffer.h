#pragma once

#include <functional>
#include <map>
#include <mutex>

#include "storage/chunk.h"

namespace stoker {

// Keeps remote bytes that were fetched early, so that they are not fetched twice.
//
// A shard with no index must be scanned to find where its records start, and the scan downloads the
// records too. It puts those chunks here. Reading a record takes its bytes out, splitting the chunk
// around them. When the buffer is over its capacity, the oldest chunks are dropped.
class PrefetchBuffer {
 public:
  using Fetch = std::function<Tensor(int64_t offset, int64_t count)>;

  explicit PrefetchBuffer(int64_t capacity) : capacity_(capacity) {}

  void put(const void* file, Chunk chunk);

  // Both fetch the parts of the range that are missing. take() also removes the range.
  Tensor take(const void* file, int64_t begin, int64_t end, const Fetch& fetch) {
    return assemble(file, begin, end, fetch, true);
  }
  Tensor peek(const void* file, int64_t begin, int64_t end, const Fetch& fetch) {
    return assemble(file, begin, end, fetch, false);
  }

  // Returns true once, when the unread bytes dropped exceed the capacity and a fifth of those used.
  bool has_become_wasteful();

 private:
  struct Entry {
    Chunk chunk;
    int64_t pinned;  // the size of the allocation that the chunk keeps alive
    uint64_t age;
  };

  Tensor assemble(const void* file, int64_t begin, int64_t end, const Fetch& fetch, bool removes);
  void keep(const void* file, Entry entry);

  const int64_t capacity_;
  std::mutex mutex_;
  std::map<std::pair<const void*, int64_t>, Entry> by_end_;
  int64_t held_ = 0;
  int64_t taken_ = 0;
  int64_t wasted_ = 0;
  bool has_reported_waste_ = false;
  uint64_t puts_ = 0;
};

}  // namespace stoker
