// The steps that rearrange samples without looking at them.
#include "pipeline/blueprint.h"

namespace stoker {
namespace {

struct SeedStep {
  int64_t seed = 0;

  void declare(Parameters& parameters) { parameters.required("seed", seed, "Of the ops' draws."); }
  void apply(Blueprint& blueprint) const { blueprint.seed = seed; }
};

struct TakeStep {
  int64_t count = 0;

  void declare(Parameters& parameters) {
    parameters.required("count", count, "Samples, or after batch() batches, to keep.", at_least(0));
  }

  void apply(Blueprint& blueprint) const {
    if (blueprint.batch_size) {
      blueprint.steps = std::min(count, blueprint.steps.value_or(count));
    } else {
      blueprint.order = sliced(blueprint.order, 0, count);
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

  void apply(Blueprint& blueprint) const {
    if (blueprint.steps) {
      blueprint.order = sliced(blueprint.order, 0, blueprint.timetable().samples);
      blueprint.steps.reset();
    }
    const int64_t samples = blueprint.order->size();
    if (blueprint.pass != kEndless && samples != kEndless && samples % blueprint.pass != 0) {
      fail(ErrorKind::argument,
           "repeat: the batches were repeated and then cut short; keep only one repeat().");
    }
    // A sampler's whole batches may be dealt to the ranks across passes, which spares padding.
    const bool has_whole_batches =
        blueprint.order_sets_batches && samples % *blueprint.batch_size == 0;
    if (blueprint.batch_size && !joins_passes && !has_whole_batches && samples > 0) {
      blueprint.pass = std::min(blueprint.pass, samples);
    }
    blueprint.order = repeated(blueprint.order, times.value_or(kEndless));
  }
};

struct ShardStep {
  std::optional<int> rank;
  std::optional<int> world;

  void declare(Parameters& parameters) {
    parameters.optional("rank", rank, "This process's number; None finds it later.", at_least(0));
    parameters.optional("world", world, "The number of processes.", at_least(1));
  }

  void apply(Blueprint& blueprint) const {
    if (rank.has_value() != world.has_value()) {
      fail(ErrorKind::argument_type, "shard takes both rank and world, or neither.");
    }
    if (blueprint.world != 1 || blueprint.sharding == Sharding::automatic) {
      fail(ErrorKind::argument, "shard: the pipeline is already sharded.");
    }
    blueprint.sharding = rank ? Sharding::fixed : Sharding::automatic;
    blueprint.place(rank.value_or(0), world.value_or(1));
  }
};

STOKER_STEP("seed", SeedStep);
STOKER_STEP("take", TakeStep);
STOKER_STEP("repeat", RepeatStep);
STOKER_STEP("shard", ShardStep);

}  // namespace
}  // namespace stoker
