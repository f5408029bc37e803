// One video at a time, on the caller's thread. Errors start with `name`.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "sample/decode_options.h"
#include "video/selection.h"

namespace stoker {

// Runs `work` on a new selection, and again whenever a survey on the way has replaced the index,
// which may change the number of frames. Returns the index of the last run.
video::IndexPointer with_settled_index(
    const video::VideoFile& file, video::IndexPointer index,
    const std::function<void(const std::shared_ptr<video::Selection>&)>& work);

// Stacks the frames, or else all of them, along a leading axis. Negative numbers count from the
// end.
Tensor decode_video(const video::VideoFile& file, const std::string& name,
                    std::optional<std::vector<int64_t>> frames, const DecodeOptions& options);

// The members of Python's VideoInfo.
Dict describe_index(const video::VideoIndex& index);
Dict describe_video(const video::VideoFile& file, const std::string& name);

}  // namespace stoker
