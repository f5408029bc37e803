#pragma once

#include <cstdint>
#include <vector>

namespace stoker {

// The most bytes of pages that one source keeps in memory.
inline constexpr int64_t kPageCacheBytes = 256 << 20;

// Of a source whose consecutive samples lie side by side in large files.
struct ShardLayout {
  int64_t sample_bytes = 1;         // on average
  std::vector<int64_t> shard_ends;  // the number of the first sample after each file
  bool is_streamed = false;         // a sample is found only by reading its file up to there

  // Above 0 if a sample is read together with the rest of its page, which has about this size.
  int64_t page_bytes = 0;
};

}  // namespace stoker
