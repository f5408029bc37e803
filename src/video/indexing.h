// The two ways to build an index, which index.h describes.
#pragma once

#include "video/index.h"

namespace stoker::video {

VideoIndex build_index(const VideoFile& file, bool must_survey);

// Fills in the frames of an index that has its packets, by decoding them all. `seemed_regular` says
// that its headers showed nothing wrong.
void survey(VideoIndex& index, BlockReader& bytes, bool seemed_regular);

// Notes the type of the video's frames from its first.
void take_type_from(const Picture& first, VideoIndex& index);

// Of the samples alone, without the padding of the rows.
uint64_t checksum_of(const Picture& picture);

}  // namespace stoker::video
