// Keeps samples as they are at this point of the pipeline: encoded, or after the ops so far.
#include <algorithm>
#include <numeric>

#include "pipeline/pipeline_spec.h"
#include "sample/blob.h"
#include "storage/blob_cache.h"

namespace stoker {
namespace {

struct SampleCache {
  BlobCache blobs;
  size_t field_count;
  size_t ops_done;  // by a cached sample, the one that stores it included; 0 for encoded samples

  void keep(const Sample& sample) {
    const auto is_storable = [](const Field& field) {
      return !field.deferred || !field.files().empty();
    };
    if (!std::ranges::all_of(sample.fields, is_storable)) return;
    if (!blobs.has_room_for(blob_size(sample, field_count))) return;
    blobs.keep(sample.index, to_blob(sample, field_count));
  }
};

class CachingReader final : public Reader {
 public:
  CachingReader(const Source& source, SampleCache& cache, const ReadContext& context)
      : source_(source),
        cache_(cache),
        context_(context),
        all_fields_(cache.field_count, true),
        whole_reader_(source.reader({context.buffers, all_fields_})),
        partial_reader_(source.reader(context)) {}

  void expect(const ReadSpan& span) override {
    whole_reader_->expect(span);
    partial_reader_->expect(span);
  }

  void read(Sample& sample) override {
    if (!uses_cache(sample)) return partial_reader_->read(sample);
    if (const std::optional<Tensor> blob = cache_.blobs.find(sample.index, context_.buffers)) {
      from_blob(*blob, sample, cache_.field_count);
      sample.ops_done = cache_.ops_done;
      return;
    }
    whole_reader_->read(sample);
    if (cache_.ops_done == 0) cache_.keep(sample);
  }

 private:
  // Reading only labels must not load the images. Samples that were cached after ops serve only a
  // loader, whose samples have the pipeline's schema and not the source's.
  bool uses_cache(const Sample& sample) const {
    if (cache_.ops_done > 0) return sample.schema != &source_.schema();
    bool has_images = false;
    for (size_t i = 0; i < cache_.field_count; ++i) {
      const bool is_raster = source_.schema().fields[i].is_raster();
      if (is_raster && context_.wanted[i]) return true;
      has_images |= is_raster;
    }
    return !has_images;
  }

  const Source& source_;
  SampleCache& cache_;
  ReadContext context_;
  std::vector<bool> all_fields_;
  std::unique_ptr<Reader> whole_reader_;
  std::unique_ptr<Reader> partial_reader_;
};

class CachedSource final : public Source {
 public:
  CachedSource(std::shared_ptr<const Source> source, std::shared_ptr<SampleCache> cache)
      : source_(std::move(source)), cache_(std::move(cache)) {}

  int64_t size() const override { return source_->size(); }
  const Schema& schema() const override { return source_->schema(); }
  Access access() const override { return source_->access(); }
  bool calls_host() const override { return source_->calls_host(); }
  bool calls_user_code() const override { return source_->calls_user_code(); }
  std::optional<ShardLayout> shard_layout() const override { return source_->shard_layout(); }
  std::string name(int64_t index) const override { return source_->name(index); }
  std::string locate(int64_t index) const override { return source_->locate(index); }
  std::string command_line_name() const override { return source_->command_line_name(); }
  std::string cache_name() const override { return source_->cache_name(); }
  uint64_t fingerprint() const override { return source_->fingerprint(); }
  uint64_t annotation_fingerprint() const override { return source_->annotation_fingerprint(); }
  const ObjectCounts* object_counts() const override { return source_->object_counts(); }
  std::optional<Tensor> column(size_t field) const override { return source_->column(field); }

  std::unique_ptr<Reader> reader(const ReadContext& context) const override {
    return std::make_unique<CachingReader>(*source_, *cache_, context);
  }

 private:
  std::shared_ptr<const Source> source_;
  std::shared_ptr<SampleCache> cache_;
};

class StoreInCache final : public Operation {
 public:
  explicit StoreInCache(std::shared_ptr<SampleCache> cache)
      : Operation({}), cache_(std::move(cache)), fields_(cache_->field_count) {
    std::iota(fields_.begin(), fields_.end(), 0);
  }

 private:
  void bind_own(Binding& binding) override { binding.effects.reads = fields_; }

  void apply_own(OpContext& context) const override {
    context.services->render(*context.sample, fields_);
    cache_->keep(*context.sample);
  }

  std::shared_ptr<SampleCache> cache_;
  std::vector<size_t> fields_;
};

struct CacheStep {
  int64_t memory = 0;
  int64_t disk = 0;
  bool freeze = false;

  void declare(Parameters& parameters) {
    parameters.optional("memory", memory, "Bytes of memory to use.", at_least(0));
    parameters.optional("disk", disk, "Bytes of the cache folder to use after that.", at_least(0));
    parameters.optional("freeze", freeze, "Cache ops even if they may be random.");
  }

  void apply(PipelineSpec& spec) const {
    std::vector<BoundOp>& ops = spec.sample_ops;
    if (memory == 0 && disk == 0) {
      fail(ErrorKind::argument, "cache needs a budget, such as memory=\"8GB\" or disk=\"100GB\".");
    }
    const auto random = std::ranges::find_if(ops, &OpEffects::is_random, &BoundOp::effects);
    if (!spec.batch_ops.empty()) {
      fail(ErrorKind::argument, "cache keeps samples, so it must come before ops on batches.");
    }
    for (const BoundOp& op : ops) {
      if (!op.effects.is_scheduled && op.effects.partners == 0) continue;
      fail(ErrorKind::argument, "cache: {} {}. Put cache() before it.", op.name(),
           op.effects.is_scheduled ? "follows a schedule, and a cache would keep its first value"
                                   : "combines samples, and a cache keeps each by itself");
    }
    if (random != ops.end() && !freeze) {
      fail(ErrorKind::argument,
           "cache: {} may be random, and a cache would repeat its first draw in every epoch. Put "
           "cache() before it, or pass freeze=True if that is what you want.",
           random->effects.calls_host ? kFunctionName : random->name());
    }
    if (spec.source->is_random() && !freeze) {
      fail(ErrorKind::argument,
           "cache: this source may give another sample in each epoch, and a cache would repeat "
           "the first. Pass freeze=True if it does not, or if that is what you want.");
    }
    const size_t fields = spec.schema.fields.size();
    const std::shared_ptr<SampleCache> cache(
        new SampleCache{{memory, disk}, fields, ops.empty() ? 0 : ops.size() + 1});
    spec.source = std::make_shared<CachedSource>(spec.source, cache);
    if (ops.empty()) return;
    ops.push_back(
        BoundOp::bind(std::make_shared<StoreInCache>(cache), Dict{{"op", "Cache"}}, spec.schema));
  }
};

STOKER_STEP("cache", CacheStep);

}  // namespace
}  // namespace stoker
