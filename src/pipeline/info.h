#pragma once

#include "pipeline/columns.h"
#include "pipeline/pipeline_spec.h"

namespace stoker {

// What a pipeline means, for code outside the engine, which must not work that out from the steps.
class PipelineInfo {
 public:
  explicit PipelineInfo(std::shared_ptr<const PipelineSpec> spec) : spec_(std::move(spec)) {}

  // The kind of source, such as "image_folder", its number of samples, and one of its arguments.
  const std::string& source() const { return *spec_->source_description["source"].text(); }
  int64_t source_size() const { return spec_->source->size(); }
  const Value& source_argument(const std::string& name) const {
    return spec_->source_description[name];
  }

  const std::vector<FieldSpec>& fields() const { return spec_->schema.fields; }
  const ClassNames& classes() const { return spec_->schema.classes(); }

  // What a batch holds, and how select() nested it. `marks_bad_samples` is on_error="mask".
  std::vector<std::string> columns(bool marks_bad_samples) const;
  Dict nesting(bool marks_bad_samples) const;
  bool has_selection() const { return !spec_->selection.empty(); }

  // The descriptions of the ops, in order.
  List ops() const;
  bool is_scheduled() const { return spec_->any_op(&OpEffects::is_scheduled); }
  bool calls_user_code() const { return spec_->calls_user_code(); }

  // An epoch's samples over all ranks, and its batches for one. Both are empty if it never ends.
  std::optional<int64_t> samples() const;
  std::optional<int64_t> batches() const { return spec_->schedule().batches(); }
  std::optional<int> batch_size() const { return spec_->batch_size; }

  // Whether every batch is full, wherever a loader resumes.
  bool has_full_batches() const {
    if (const auto& starts = spec_->batch_starts) {
      return has_buckets() && starts->back() == (std::ssize(*starts) - 1) * *spec_->batch_size;
    }
    return (!samples() && spec_->pass == kEndless) || spec_->drop_last || spec_->pad_last;
  }

  // Whether aspect_buckets() makes the batches, whose images then differ in size.
  bool has_buckets() const { return spec_->batch_starts && !spec_->sampler; }

  bool is_shuffled() const { return spec_->is_shuffled; }
  Value sampler() const { return spec_->sampler ? Value(spec_->sampler) : Value(); }
  int64_t seed() const { return spec_->seed; }
  Sharding sharding() const { return spec_->sharding; }
  int rank() const { return spec_->rank; }
  int world() const { return spec_->world; }

 private:
  std::shared_ptr<const PipelineSpec> spec_;
};

}  // namespace stoker
