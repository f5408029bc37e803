#pragma once

#include <cstdint>
#include <vector>

namespace stoker {

// Of a source whose consecutive samples lie side by side in large files.
struct ShardLayout {
  int64_t sample_bytes = 1;         // on average
  std::vector<int64_t> shard_ends;  // the number of the first sample after each file
  bool is_streamed = false;         // a sample is found only by reading its file up to there
};

}  // namespace stoker
