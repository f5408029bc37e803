// Shuffles that keep blocks of consecutive samples together, so that remote reads can be large.
//
// The blocks are permuted and laid end to end, and that sequence is cut into `substreams` equal
// parts (users call them lanes). Position p of the epoch takes the next sample of substream p %
// substreams. So each substream reads sequentially, while a batch mixes many blocks.
#pragma once

#include <vector>

#include "order/order.h"

namespace stoker {

// The blocks are `block` samples long, and their boundaries move from epoch to epoch.
OrderPointer block_shuffled(OrderPointer upstream, int64_t seed, int substreams, int64_t block);

// The blocks are whole shards, each read from its start. `shard_ends` are cumulative sample counts.
OrderPointer shard_shuffled(OrderPointer upstream, int64_t seed, int substreams,
                            const std::vector<int64_t>& shard_ends);

}  // namespace stoker
