#pragma once

#include "base/memory/buffer_pool.h"
#include "engine/cpu_image_stage.h"

namespace stoker {

// Runs the programs of those `fields` that have work left, and leaves their pixels in the sample
// with the channels last. The layout that a program asked for carries over to the ops that follow.
void render_in_place(CpuImageStage& cpu_stage, Sample& sample, std::span<const size_t> fields,
                     BufferPool& buffers, LoaderStatistics& statistics);

}  // namespace stoker
