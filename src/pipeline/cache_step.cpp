// Keeps samples as they are at this point of the pipeline: as files, decoded where that is slow, or
// after the ops so far. sample_store.h says where they go and how changes are noticed.
#include <algorithm>
#include <numeric>
#include <random>

#include "base/random.h"
#include "base/system/process_local.h"
#include "base/system/system.h"
#include "pipeline/cache_identity.h"
#include "pipeline/decode_once.h"
#include "pipeline/sample_store.h"
#include "pipeline/video_cache.h"
#include "sample/blob.h"
#include "source/wrapped_source.h"

namespace stoker {
namespace {

// What the source, the op and the readers of one cache() have in common.
class SampleCache {
 public:
  SampleCache(const PipelineSpec& spec, CacheBudget own_budget)
      : budget(own_budget),
        samples(
            std::clamp<int64_t>(spec.order->size(), 1, std::max<int64_t>(spec.source->size(), 1))),
        field_count(spec.schema.fields.size()),
        ops_done(spec.sample_ops.empty() ? 0 : spec.sample_ops.size() + 1),
        spec_(spec) {}

  struct Opened {
    std::once_flag once;
    std::optional<SampleStore> store;
    uint64_t annotations = 0;
  };

  // Nothing is opened before a loader needs it.
  Opened& open() {
    Opened& opened = opened_.get();
    std::call_once(opened.once, [&] {
      // Samples that are in memory already would gain nothing from a copy on disk.
      const bool is_worth_sharing = ops_done > 0 || spec_.source->access() != Access::memory;
      opened.annotations = spec_.source->annotation_fingerprint();
      opened.store.emplace(is_worth_sharing ? cache_identity(spec_) : std::nullopt,
                           spec_.source->size(), field_count, budget);
    });
    return opened;
  }

  const CacheBudget budget;
  const int64_t samples;  // that an epoch may need
  const size_t field_count;
  const size_t ops_done;  // by a cached sample, the one that stores it included, or 0 for no ops

 private:
  const PipelineSpec spec_;
  ProcessLocal<Opened> opened_;
};

class CachingReader final : public Reader {
 public:
  CachingReader(const Source& source, SampleCache& cache, const ReadContext& context)
      : source_(source),
        cache_(cache),
        buffers_(context.buffers),
        is_remote_(source.access() == Access::remote),
        all_fields_(cache.field_count, true),
        whole_reader_(source.reader({context.buffers, all_fields_, context.is_for_loader})),
        partial_reader_(source.reader(context)) {}

  void expect(const ReadSpan& span) override {
    whole_reader_->expect(span);
    partial_reader_->expect(span);
  }

  void read(Sample& sample) override {
    SampleStore& store = *cache_.open().store;
    const SampleStore::Entry entry = store.find(sample.index);
    if (!entry.exists() && store.is_full()) {
      if (cache_.ops_done > 0) store.hold_origin(sample, std::nullopt);
      return partial_reader_->read(sample);
    }
    const auto load = [&](BlobOrigin origin) {
      if (!store.load(entry, origin, sample, buffers_)) return false;
      sample.ops_done = cache_.ops_done;
      return true;
    };
    // A remote file's version is asked for once a run.
    const uint64_t version =
        is_remote_ && entry.checked ? entry.checked->version : version_of(sample);
    const std::optional<uint64_t> content = entry.content_at(version);
    if (content && load({*content, version})) return;
    // The version was taken first, so a change since then makes the entry look old, and never new.
    whole_reader_->read(sample);
    const BlobOrigin origin{content_of(sample), version};
    if (origin.content != content && load(origin)) return;
    if (cache_.ops_done > 0) return store.hold_origin(sample, origin);
    keep_without_ops(store, sample, origin);
  }

 private:
  uint64_t version_of(const Sample& sample) {
    const std::optional<uint64_t> version = source_.sample_version(sample.index);
    return version ? make_key(*version, cache_.open().annotations) : 0;
  }

  // Content that cannot be hashed equals nothing, so that only its version can vouch for it.
  uint64_t content_of(const Sample& sample) const {
    if (fits_in_blob(sample, cache_.field_count)) return hash_of_fields(sample, cache_.field_count);
    return make_key(std::random_device()(), wall_nanoseconds());
  }

  void keep_without_ops(SampleStore& store, Sample& sample, BlobOrigin origin) const {
    if (!fits_in_blob(sample, cache_.field_count)) return;
    const std::optional<int64_t> growth = growth_by_decoding(sample, cache_.field_count);
    const int64_t decoded_bytes = blob_size(sample, cache_.field_count) + growth.value_or(0);
    // Fetching costs more than decoding, so remote files stay small unless all fit as pixels.
    if (!growth || (is_remote_ && decoded_bytes > cache_.budget.total() / cache_.samples)) {
      store.keep(sample, origin);
    } else if (store.wants(sample.index, decoded_bytes)) {
      decode_once(sample, cache_.field_count, buffers_,
                  [&store, origin](const Sample& decoded) { store.keep(decoded, origin); });
    }
  }

  const Source& source_;
  SampleCache& cache_;
  BufferPool& buffers_;
  bool is_remote_;
  std::vector<bool> all_fields_;
  std::unique_ptr<Reader> whole_reader_;
  std::unique_ptr<Reader> partial_reader_;
};

class CachedSource final : public WrappedSource {
 public:
  CachedSource(std::shared_ptr<const Source> source, std::shared_ptr<SampleCache> cache)
      : WrappedSource(std::move(source)), cache_(std::move(cache)) {}

  bool is_random() const override { return false; }

  std::unique_ptr<Reader> reader(const ReadContext& context) const override {
    if (!uses_cache(context)) return source_->reader(context);
    return std::make_unique<CachingReader>(*source_, *cache_, context);
  }

 private:
  // Tools want the files as they are stored, and reading only labels must not load the images.
  bool uses_cache(const ReadContext& context) const {
    if (cache_->ops_done > 0) return context.is_for_loader;
    bool has_images = false;
    for (size_t i = 0; i < cache_->field_count; ++i) {
      const bool is_raster = schema().fields[i].is_raster();
      if (is_raster && context.wanted[i]) return context.is_for_loader;
      has_images |= is_raster;
    }
    return !has_images;
  }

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
    SampleStore& store = *cache_->open().store;
    if (const auto origin = store.take_origin(*context.sample))
      store.keep(*context.sample, *origin);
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
    // A clip that is drawn anew, or not yet decoded, can only be kept as its video file.
    if (ops.empty() || (spec.source->is_random() && !freeze)) {
      if (auto clips = with_videos_kept(spec, {memory, disk})) {
        spec.source = std::move(clips);
        return;
      }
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
    const auto cache = std::make_shared<SampleCache>(spec, CacheBudget{memory, disk});
    spec.source = std::make_shared<CachedSource>(spec.source, cache);
    if (ops.empty()) return;
    ops.push_back(
        BoundOp::bind(std::make_shared<StoreInCache>(cache), Dict{{"op", "Cache"}}, spec.schema));
  }
};

STOKER_STEP("cache", CacheStep);

}  // namespace
}  // namespace stoker
