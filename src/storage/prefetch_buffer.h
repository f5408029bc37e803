#pragma once

#include <functional>
#include <map>
#include <mutex>

#include "storage/chunk.h"

namespace stoker {

// Bytes that were fetched to find where records start, kept until those records are read so that
// nothing is fetched twice. Beyond its capacity the oldest go.
class PrefetchBuffer {
 public:
  using Fetch = std::function<Tensor(int64_t offset, int64_t count)>;

  explicit PrefetchBuffer(int64_t capacity) : capacity_(capacity) {}

  void put(const void* file, Chunk chunk);

  // Both fetch whatever part of the range is not here. peek() leaves the rest in the prefetch
  // buffer.
  Tensor take(const void* file, int64_t begin, int64_t end, const Fetch& fetch);
  Tensor peek(const void* file, int64_t begin, int64_t end, const Fetch& fetch);

  // True once: when more than its capacity, and than a fifth of what was taken, has gone unread.
  bool has_become_wasteful();

 private:
  struct Entry {
    Chunk chunk;
    int64_t pinned;  // the size of the buffer that the chunk is a part of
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
  bool has_told_of_waste_ = false;
  uint64_t puts_ = 0;
};

}  // namespace stoker
