#include "pipeline/pipeline_spec.h"

#include <algorithm>

#include "pipeline/metadata.h"

namespace stoker {

PipelineSpec PipelineSpec::over(std::shared_ptr<const Source> source, Value description) {
  PipelineSpec spec;
  spec.source_description = std::move(description);
  spec.schema = source->schema();
  spec.order = in_sequence(source->size());
  spec.metadata = std::make_shared<MetadataCache>();
  spec.source = std::move(source);
  return spec;
}

void PipelineSpec::place(int own_rank, int ranks) {
  if (own_rank < 0 || own_rank >= ranks) {
    fail(ErrorKind::argument, "shard: rank must be from 0 to {}; got {}.", ranks - 1, own_rank);
  }
  rank = own_rank;
  world = ranks;
}

BatchSchedule PipelineSpec::schedule() const {
  BatchSchedule table{order->size(), batch_size.value_or(1), rank, world, drop_last, pad_last};
  if (!order_sets_batches) table.substreams = lanes;
  table.pass = pass;
  table.starts = batch_starts;
  if (steps && *steps <= table.batches().value_or(kEndless / table.global_batch())) {
    table.samples = std::min(table.samples, table.position_of(*steps));
  }
  return table;
}

// This hashes the first samples, and not the steps' arguments, which later releases may add to.
uint64_t PipelineSpec::order_fingerprint() const {
  std::vector<int64_t> first(static_cast<size_t>(std::min<int64_t>(order->size(), 64)));
  for (size_t i = 0; i < first.size(); ++i) first[i] = static_cast<int64_t>(i);
  if (!first.empty()) order->look_up(0, first);
  uint64_t key = make_key(order->size());
  for (const int64_t index : first) key = make_key(key, index);
  return key;
}

const BoundOp* PipelineSpec::first_mover() const {
  const auto found = std::ranges::find_if(sample_ops, &OpEffects::moves_sample, &BoundOp::effects);
  return found != sample_ops.end() ? &*found : nullptr;
}

bool PipelineSpec::calls_host() const { return source->calls_host() || calls_user_code(); }

bool PipelineSpec::calls_user_code() const {
  return source->calls_user_code() || any_op(&OpEffects::calls_host);
}

bool PipelineSpec::any_op(bool OpEffects::*effect) const {
  return std::ranges::any_of(sample_ops, effect, &BoundOp::effects) ||
         std::ranges::any_of(batch_ops, effect, &BoundOp::effects);
}

void apply_step(Tagged description, PipelineSpec& spec) {
  Registry<StepKind>::all().find(description.name).apply(description, spec);
  spec.step_descriptions.push_back(description.describe("step"));
}

}  // namespace stoker
