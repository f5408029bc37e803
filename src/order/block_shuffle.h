// Shuffles that leave stretches of samples together, so that remote storage serves them in large
// requests. The stretches are put in a random order and dealt to `cursors` cursors of equal length;
// position p of the epoch takes the next sample of cursor p % cursors.
#pragma once

#include <vector>

#include "order/order.h"

namespace stoker {

// The stretches are `block` samples long, and their borders move from epoch to epoch.
OrderPointer block_shuffled(OrderPointer upstream, int64_t seed, int cursors, int64_t block);

// The stretches are whole shards, each read from its start. `shard_ends` are numbers of samples.
OrderPointer shard_shuffled(OrderPointer upstream, int64_t seed, int cursors,
                            const std::vector<int64_t>& shard_ends);

}  // namespace stoker
