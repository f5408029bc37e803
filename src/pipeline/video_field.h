// Clips from one field of a pipeline's samples, such as a table's column or a shard's feature.
#pragma once

#include "pipeline/pipeline_spec.h"
#include "stoker/pipeline.h"

namespace stoker {

// `arguments` are those of the source `video_field`, but for "parts". `rows` is not opened again.
Pipeline clips_of_pipeline(const Pipeline& rows, Dict arguments);

}  // namespace stoker
