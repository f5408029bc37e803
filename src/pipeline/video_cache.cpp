#include "pipeline/video_cache.h"

#include <cmath>

#include "base/hash.h"
#include "pipeline/joined.h"
#include "source/video/video_clips.h"
#include "source/wrapped_source.h"
#include "storage/kept_ranges.h"

namespace stoker {
namespace {

class KeptFiles final : public WrappedSource {
 public:
  KeptFiles(std::shared_ptr<const Source> source, std::shared_ptr<KeptRanges> kept)
      : WrappedSource(std::move(source)), kept_(std::move(kept)) {}

  bool has_ranges(size_t field) const override { return source_->has_ranges(field); }
  FileRange range_of(int64_t index, size_t field) const override {
    return kept_->keep(source_->range_of(index, field));
  }

 private:
  std::shared_ptr<KeptRanges> kept_;
};

std::shared_ptr<const Source> with_files_kept(const PipelineSpec& spec, const VideoClips& clips,
                                              CacheBudget budget) {
  const VideoRows& rows = clips.rows();
  if (!rows.source->has_ranges(rows.field)) {
    PipelineSpec whole = PipelineSpec::over(rows.source, spec.source_description);
    apply_step({"cache", {{"memory", budget.memory}, {"disk", budget.disk}}}, whole);
    return clips.over(whole.source);
  }
  // The count keeps apart the parts of a split, each of which has its own budget.
  const uint64_t identity =
      hash_text(clips.cache_name(),
                make_key(clips.fingerprint(), std::min(spec.order->size(), clips.size())));
  return clips.over(std::make_shared<KeptFiles>(
      rows.source,
      std::make_shared<KeptRanges>(identity, rows.size(), budget.memory, budget.disk)));
}

}  // namespace

std::shared_ptr<const Source> with_videos_kept(const PipelineSpec& spec, CacheBudget budget) {
  if (const auto* clips = dynamic_cast<const VideoClips*>(spec.source.get())) {
    return with_files_kept(spec, *clips, budget);
  }
  const auto* joined = dynamic_cast<const JoinedSource*>(spec.source.get());
  if (joined == nullptr) return nullptr;
  std::vector<Pipeline> parts;
  for (const JoinedSource::Part& part : joined->parts()) {
    const auto share_of = [&](int64_t bytes) {
      const long double share = 1.0L * part.source().size() / std::max<int64_t>(joined->size(), 1);
      return bytes > 0 ? std::max<int64_t>(std::llround(share * bytes), 1) : 0;
    };
    auto own = std::make_shared<PipelineSpec>(*part.pipeline.spec());
    own->source = with_videos_kept(*own, {share_of(budget.memory), share_of(budget.disk)});
    if (!own->source) return nullptr;
    parts.emplace_back(std::move(own));
  }
  return std::make_shared<JoinedSource>(parts);
}

}  // namespace stoker
