// Orders that depend on the samples' labels, weights or sizes.
#pragma once

#include "order/groups.h"
#include "order/order.h"

namespace stoker {

// Keeps the keys of the samplers' draws apart from each other and from the shuffle's.
enum class SamplerDraw : uint8_t {
  classes = 16,
  examples,
  replacement,
  cap,
  weighted,
  bucket,
  batches,
  split,
};

// Endless batches of distinct classes, each with its examples side by side. No class may be empty.
OrderPointer balanced_order(Groups classes, int classes_per_batch, int examples_per_class,
                            int64_t seed);

// `count` independent draws an epoch. The weights are finite and positive.
OrderPointer weighted_order(std::span<const int64_t> samples, std::span<const double> weights,
                            int64_t count, int64_t seed);

// Shuffles each bucket, concatenates the buckets, cuts them into batches and shuffles those. With
// `whole_batches`, the samples that do not fill a batch of their bucket are skipped that epoch.
OrderPointer bucketed_order(Groups buckets, int batch_size, bool whole_batches, int64_t seed);

}  // namespace stoker
