#pragma once

#include "order/groups.h"
#include "order/order.h"

namespace stoker {

struct UnmixedBatches {
  OrderPointer order;
  std::vector<int64_t> starts;  // where each batch starts, and the last one ends
};

// Shuffled batches that each come from one bucket. What a bucket has left over is a short batch of
// its own, or with `drop_last` is skipped in that epoch. A bad sample is replaced from its bucket.
UnmixedBatches unmixed_batches(Groups buckets, int batch_size, bool drop_last, int64_t seed);

}  // namespace stoker
