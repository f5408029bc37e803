#pragma once

#include <exception>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "storage/chunk.h"

namespace stoker {

// The bytes of consecutive samples. Whoever needs them first fetches them, and the others wait.
class SharedRead {
 public:
  using Fetch = std::function<std::vector<Chunk>()>;

  // Samples that lie in different files go by different values of `file`.
  const std::vector<Chunk>& get(const void* file, const Fetch& fetch);

 private:
  struct Result {
    std::vector<Chunk> chunks;
    std::exception_ptr error;
  };

  std::timed_mutex mutex_;
  std::map<const void*, Result> results_;
};

// Says that the `before` samples below this one's number and the `after` above it will be read soon
// too, each with the same `shared`. A remote source then fetches them all in one request.
// With no `shared`, those above are the next that this thread reads.
struct Neighbours {
  int64_t before = 0;
  int64_t after = 0;
  std::shared_ptr<SharedRead> shared;
};

}  // namespace stoker
