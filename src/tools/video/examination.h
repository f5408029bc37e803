// What `stoker check`, `index`, `bench` and the doctor learn about videos.
#pragma once

#include "tools/video/whole_videos.h"

namespace stoker {

VideoClips::OpenVideo open_one_video(const VideoClips& clips, int64_t video);

// Indexes each video, and gives a Dict for it. That has "error" alone, or else "codec", "width",
// "height", "bits", "frames", "seconds", "keyframes", "surveyed", "file_bytes", "index_bytes" (0 if
// the cache does not hold it) and "is_short", which says that it cannot fill a clip. With `decodes`
// it also decodes every frame that clips may take, and adds a "digest" of their pixels.
List examine_videos(const WholeVideos& videos, std::span<const int64_t> indices, bool decodes,
                    int threads);

// Draws the clips of `count` videos, spread over the source, and decodes none. Random sampling
// draws `factor` times as many as the source does. Each Dict has the number of "clips", the
// distinct "frames" that they take, how many are "decoded" for that, and the video's "length" and
// "keyframes". Bad videos are left out.
List clip_costs(const VideoClips& clips, int count, int factor);

}  // namespace stoker
