#pragma once

#include "source/source.h"

namespace stoker {

// Another source's samples, for a class that changes how a few things about them are found.
class WrappedSource : public Source {
 public:
  explicit WrappedSource(std::shared_ptr<const Source> source) : source_(std::move(source)) {}

  int64_t size() const override { return source_->size(); }
  const Schema& schema() const override { return source_->schema(); }
  Access access() const override { return source_->access(); }
  bool calls_host() const override { return source_->calls_host(); }
  bool calls_user_code() const override { return source_->calls_user_code(); }
  bool is_random() const override { return source_->is_random(); }
  std::optional<ShardLayout> shard_layout() const override { return source_->shard_layout(); }
  int samples_read_together() const override { return source_->samples_read_together(); }
  std::string name(int64_t index) const override { return source_->name(index); }
  std::string locate(int64_t index) const override { return source_->locate(index); }
  std::string command_line_name() const override { return source_->command_line_name(); }
  std::string cache_name() const override { return source_->cache_name(); }
  uint64_t fingerprint() const override { return source_->fingerprint(); }
  uint64_t annotation_fingerprint() const override { return source_->annotation_fingerprint(); }
  std::optional<uint64_t> sample_version(int64_t index) const override {
    return source_->sample_version(index);
  }
  const ObjectCounts* object_counts() const override { return source_->object_counts(); }
  std::optional<Tensor> column(size_t field) const override { return source_->column(field); }
  std::unique_ptr<Reader> reader(const ReadContext& context) const override {
    return source_->reader(context);
  }

 protected:
  std::shared_ptr<const Source> source_;
};

}  // namespace stoker
