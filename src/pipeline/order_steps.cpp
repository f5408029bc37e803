// The steps that rearrange samples without looking at them.
#include <algorithm>

#include "pipeline/pipeline_spec.h"

namespace stoker {
namespace {

struct SeedStep {
  int64_t seed = 0;

  void declare(Parameters& parameters) { parameters.required("seed", seed, "Of the ops' draws."); }
  void apply(PipelineSpec& spec) const { spec.seed = seed; }
};

struct TakeStep {
  int64_t count = 0;

  void declare(Parameters& parameters) {
    parameters.required("count", count, "Samples, or after batch() batches, to keep.", at_least(0));
  }

  void apply(PipelineSpec& spec) const {
    if (spec.batch_size) {
      spec.steps = std::min(count, spec.steps.value_or(count));
    } else {
      spec.order = sliced(spec.order, 0, count);
    }
  }
};

struct RepeatStep {
  std::optional<int64_t> times;
  bool joins_passes = false;

  void declare(Parameters& parameters) {
    parameters.optional("times", times, "Passes over the samples; None is endless.", at_least(1));
    parameters.optional("joins_passes", joins_passes,
                        "After batch(), let a batch span two passes.");
  }

  void apply(PipelineSpec& spec) const {
    if (spec.steps) {
      spec.order = sliced(spec.order, 0, spec.schedule().samples);
      spec.steps.reset();
      if (const auto starts = spec.batch_starts) {
        spec.batch_starts = std::make_shared<const std::vector<int64_t>>(
            starts->begin(), std::ranges::upper_bound(*starts, spec.order->size()));
      }
    }
    const int64_t samples = spec.order->size();
    const int64_t pass = spec.batch_starts ? spec.batch_starts->back() : spec.pass;
    if (pass != kEndless && pass > 0 && samples != kEndless && samples % pass != 0) {
      fail(ErrorKind::argument,
           "repeat: the batches were repeated and then cut short; keep only one repeat().");
    }
    // A sampler's whole batches may be dealt to the ranks across passes, which spares padding.
    const bool has_whole_batches =
        spec.batch_starts || (spec.order_sets_batches && samples % *spec.batch_size == 0);
    if (spec.batch_size && !joins_passes && !has_whole_batches && samples > 0) {
      spec.pass = std::min(spec.pass, samples);
    }
    spec.order = repeated(spec.order, times.value_or(kEndless));
  }
};

struct ShardStep {
  std::optional<int> rank;
  std::optional<int> world;

  void declare(Parameters& parameters) {
    parameters.optional("rank", rank, "This process's number; None finds it later.", at_least(0));
    parameters.optional("world", world, "The number of processes.", at_least(1));
  }

  void apply(PipelineSpec& spec) const {
    if (rank.has_value() != world.has_value()) {
      fail(ErrorKind::argument_type, "shard takes both rank and world, or neither.");
    }
    if (spec.sampler_is_sharded) {
      if (world.value_or(1) == 1) return;
      fail(ErrorKind::argument, "shard: the sampler already gives one rank's share.");
    }
    if (spec.world != 1 || spec.sharding == Sharding::automatic) {
      fail(ErrorKind::argument, "shard: the pipeline is already sharded.");
    }
    spec.sharding = rank ? Sharding::fixed : Sharding::automatic;
    spec.place(rank.value_or(0), world.value_or(1));
  }
};

STOKER_STEP("seed", SeedStep);
STOKER_STEP("take", TakeStep);
STOKER_STEP("repeat", RepeatStep);
STOKER_STEP("shard", ShardStep);

}  // namespace
}  // namespace stoker
