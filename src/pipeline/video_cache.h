#pragma once

#include "pipeline/pipeline_spec.h"
#include "pipeline/sample_store.h"

namespace stoker {

// The same clips, drawn from copies of the video files. Null unless every sample of the spec's
// source is a clip of a video file.
std::shared_ptr<const Source> with_videos_kept(const PipelineSpec& spec, CacheBudget budget);

}  // namespace stoker
