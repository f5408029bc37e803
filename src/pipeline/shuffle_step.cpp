#include <algorithm>
#include <bit>

#include "order/block_shuffle.h"
#include "pipeline/blueprint.h"

namespace stoker {
namespace {

constexpr int kDefaultLanes = 64;
constexpr int64_t kBlockBytes = 2 << 20;
constexpr int64_t kFewestBlocksInLane = 8;  // so that a small data set still mixes
constexpr int64_t kSmallestBlockBytes = 64 << 10;

struct ShuffleStep {
  std::optional<int64_t> seed;
  std::optional<int> lanes;
  Value block;

  void declare(Parameters& parameters) {
    parameters.optional("seed", seed, "Of the order and the ops; None keeps the pipeline's.");
    parameters.optional("lanes", lanes, "Places that a block shuffle reads at once.",
                        between(1, 4096));
    parameters.optional("block", block, "Samples that stay together, or \"shard\".");
  }

  void check(const Blueprint& blueprint) const {
    if (blueprint.order_sets_batches) {
      fail(ErrorKind::argument, "shuffle: it would break up the batches of the step before it.");
    }
    if (blueprint.order->size() == kEndless) {
      fail(ErrorKind::argument, "shuffle: the samples never end here; put it before repeat().");
    }
    if (!block.is_null() && !by_shard() && (block.integer() == nullptr || *block.integer() < 1)) {
      fail(ErrorKind::argument, "shuffle: block must be 1 or more, or 'shard'; got {}.",
           block.to_string());
    }
  }

  bool by_shard() const { return block == Value("shard"); }

  // The choice is recorded, so that the pipeline keeps its order wherever the data is moved.
  void choose_blocks(const Packing& packing, int64_t samples) {
    if (block.is_null() && packing.is_streamed) block = "shard";
    // More lanes than shards would have to start in the middle of one.
    const size_t shards = std::clamp<size_t>(packing.shard_ends.size(), 1, kDefaultLanes);
    if (!lanes) lanes = by_shard() ? static_cast<int>(std::bit_floor(shards)) : kDefaultLanes;
    if (!block.is_null()) return;
    const int64_t in_a_lane = samples / *lanes;
    const int64_t smallest = std::min(kSmallestBlockBytes / packing.sample_bytes, in_a_lane / 2);
    block = std::max({std::min(kBlockBytes / packing.sample_bytes, in_a_lane / kFewestBlocksInLane),
                      smallest, int64_t{1}});
  }

  void apply(Blueprint& blueprint) {
    check(blueprint);
    seed = blueprint.seed = seed.value_or(blueprint.seed);
    blueprint.is_shuffled = true;
    const std::optional<Packing> packing = blueprint.source->packing();
    const bool is_remote = packing && blueprint.source->access() == Access::remote;
    if (!is_remote && !lanes && block.is_null()) {
      blueprint.order = shuffled(blueprint.order, *seed);
      blueprint.lanes = 1;
      return;
    }
    if (!packing && block.integer() == nullptr) {
      fail(ErrorKind::argument, "shuffle: this source has no shards; give block= as a number.");
    }
    choose_blocks(packing.value_or(Packing()), blueprint.order->size());
    blueprint.order = by_shard()
                          ? shard_shuffled(blueprint.order, *seed, *lanes, packing->shard_ends)
                          : block_shuffled(blueprint.order, *seed, *lanes, *block.integer());
    blueprint.lanes = *lanes;
  }
};

STOKER_STEP("shuffle", ShuffleStep);

}  // namespace
}  // namespace stoker
