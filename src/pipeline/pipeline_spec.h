// A PipelineSpec is what a pipeline's steps add up to: one source, one order, the ops and a batch
// size. Each step changes a copy of the spec before it. A step is a struct with
//
//   void declare(Parameters&)          its arguments
//   void apply(PipelineSpec&)          its effect; any argument that it fills in is saved too
//
// followed by STOKER_STEP("name", Name).
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/params/parameters.h"
#include "base/text.h"
#include "op/bound_op.h"
#include "order/batch_schedule.h"
#include "source/source.h"

namespace stoker {

class MetadataCache;

// Whether shard() was called, and whether it was told the rank or leaves that to the loader.
enum class Sharding : uint8_t { none, automatic, fixed };
STOKER_NAMES(Sharding, "none", "automatic", "fixed")

struct PipelineSpec {
  Value source_description;
  List step_descriptions;

  std::shared_ptr<const Source> source;
  std::shared_ptr<MetadataCache> metadata;  // shared by all the pipelines over the source
  Schema schema;                            // the source's fields, then those that ops add
  std::vector<BoundOp> sample_ops;
  std::vector<BoundOp> batch_ops;
  size_t mapped_ops = 0;
  std::vector<std::string> selection;  // empty for the schema's default
  Dict nesting;                        // the inputs, targets and weights of select(), if it had any

  OrderPointer order;
  bool is_shuffled = false;      // by shuffle(), a sampler or mix()
  std::optional<int64_t> steps;  // batches an epoch, which cuts an endless order short
  int lanes = 1;                 // of a block shuffle
  int64_t seed = 0;              // of the ops' draws

  // After sampled(), `order` holds one epoch of the sampler, whose indices are into `unsampled`.
  Handle sampler;
  OrderPointer unsampled;
  bool sampler_is_sharded = false;
  std::shared_ptr<const std::vector<int64_t>> batch_starts;  // of a batch sampler

  std::optional<int> batch_size;
  bool order_sets_batches = false;  // a sampler composed the batches, so their size is fixed
  int64_t pass = kEndless;          // after batch().repeat(), the samples in one pass
  bool drop_last = false;
  bool pad_last = false;
  Sharding sharding = Sharding::none;
  int rank = 0;
  int world = 1;

  static PipelineSpec over(std::shared_ptr<const Source> source, Value description);

  // Makes it one rank's share. A loader does this itself where the sharding is not fixed.
  void place(int own_rank, int ranks);

  BatchSchedule schedule() const;

  // Identifies the order, so that a saved state is not loaded into another one.
  uint64_t order_fingerprint() const;

  // Whether any op, on samples or on batches, has this effect.
  bool any_op(bool OpEffects::*effect) const;

  // The first op that changes the geometry of whole samples, or null.
  const BoundOp* first_mover() const;

  // Whether a loader will have to call the host, as for a Python function.
  bool calls_host() const;

  // The same, leaving out remote storage, which the host serves but the user does not write.
  bool calls_user_code() const;
};

// Applies the step, and records it with all its arguments.
void apply_step(Tagged description, PipelineSpec& spec);

struct StepKind {
  static constexpr const char* kNoun = "pipeline step";
  void (*apply)(Tagged& description, PipelineSpec& spec);
  Dict (*describe)();
};

template <class T>
void apply_step_as(Tagged& description, PipelineSpec& spec) {
  T step{};
  Parameters parameters;
  step.declare(parameters);
  parameters.assign(description.name, description.arguments);
  step.apply(spec);
  description.arguments = parameters.values();
}

#define STOKER_STEP(name, Type)                   \
  [[maybe_unused]] const bool kRegistered##Type = \
      Registry<StepKind>::all().add(name, {&apply_step_as<Type>, &declaration_of<Type>})

}  // namespace stoker
