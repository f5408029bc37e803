#pragma once

#include <optional>

#include "pipeline/pipeline_spec.h"

namespace stoker {

// A hash of all that decides what a pipeline makes of a stored sample: the source and its options,
// the class names, the ops, and stoker's own code. Pipelines with one identity share a cache.
//
// It is empty where another process could get other results from the same data, as with a Python
// function or a random op.
std::optional<uint64_t> cache_identity(const PipelineSpec& spec);

}  // namespace stoker
