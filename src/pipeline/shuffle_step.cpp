#include <algorithm>
#include <bit>

#include "order/block_shuffle.h"
#include "pipeline/pipeline_spec.h"
#include "stoker/warning.h"

namespace stoker {
namespace {

constexpr int kDefaultLanes = 64;
constexpr int64_t kBlockBytes = 2 << 20;
constexpr int64_t kFewestBlocksInLane = 8;  // so that a small data set still mixes
constexpr int64_t kSmallestBlockBytes = 64 << 10;
constexpr size_t kFewestLanes = 8;    // that mix a batch well enough
constexpr int64_t kPagesInBlock = 8;  // The pages at a block's ends are read for two blocks.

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

  void check(const PipelineSpec& spec) const {
    if (spec.order_sets_batches) {
      fail(ErrorKind::argument, "shuffle: it would break up the batches of the step before it.");
    }
    if (spec.order->size() == kEndless) {
      fail(ErrorKind::argument, "shuffle: the samples never end here; put it before repeat().");
    }
    if (!block.is_null() && !by_shard() && (block.integer() == nullptr || *block.integer() < 1)) {
      fail(ErrorKind::argument, "shuffle: block must be 1 or more, or 'shard'; got {}.",
           block.to_string());
    }
  }

  bool by_shard() const { return block == Value("shard"); }

  // The choice is recorded, so that the pipeline keeps its order wherever the data is moved.
  void choose_blocks(const ShardLayout& layout, int64_t samples) {
    if (block.is_null() && layout.is_streamed) block = "shard";
    // More lanes than shards would have to start in the middle of one.
    const size_t shards = std::clamp<size_t>(layout.shard_ends.size(), 1, kDefaultLanes);
    // Each lane holds a page, and the next one may arrive before that is finished.
    const size_t pages = std::clamp<size_t>(
        kPageCacheBytes * 3 / 4 / std::max<int64_t>(layout.page_bytes, 1), 1, kDefaultLanes);
    if (!lanes && pages < kFewestLanes) {
      warn(fmt::format(
          "shuffle: the data is stored in pages of {} MB, so each batch comes from only {} "
          "place(s). If it is sorted, as by class, rewrite it with stoker pack.",
          layout.page_bytes / 1'000'000, std::bit_floor(pages)));
    }
    if (!lanes) lanes = std::bit_floor(by_shard() ? std::min(shards, pages) : pages);
    if (!block.is_null()) return;
    const int64_t in_a_lane = samples / *lanes;
    const int64_t bytes = std::max(kBlockBytes, kPagesInBlock * layout.page_bytes);
    const int64_t smallest = std::min(kSmallestBlockBytes / layout.sample_bytes, in_a_lane / 2);
    block = std::max({std::min(bytes / layout.sample_bytes, in_a_lane / kFewestBlocksInLane),
                      smallest, int64_t{1}});
  }

  void apply(PipelineSpec& spec) {
    check(spec);
    seed = spec.seed = seed.value_or(spec.seed);
    spec.is_shuffled = true;
    const std::optional<ShardLayout> layout = spec.source->shard_layout();
    const bool needs_blocks =
        layout && (spec.source->access() == Access::remote || layout->page_bytes > 0);
    if (!needs_blocks && !lanes && block.is_null()) {
      spec.order = shuffled(spec.order, *seed, spec.source->samples_read_together());
      spec.lanes = 1;
      return;
    }
    if (!layout && block.integer() == nullptr) {
      fail(ErrorKind::argument, "shuffle: this source has no shards; give block= as a number.");
    }
    choose_blocks(layout.value_or(ShardLayout()), spec.order->size());
    spec.order = by_shard() ? shard_shuffled(spec.order, *seed, *lanes, layout->shard_ends)
                            : block_shuffled(spec.order, *seed, *lanes, *block.integer());
    spec.lanes = *lanes;
  }
};

STOKER_STEP("shuffle", ShuffleStep);

}  // namespace
}  // namespace stoker
