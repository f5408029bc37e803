#pragma once

#include "base/params/parameters.h"
#include "sample/decode_options.h"
#include "video/video_file.h"

namespace stoker {

struct Reencoding {
  std::optional<int> shorter_side;
  int keyframe_interval = 0;
  double quantizer = 0;
  std::string encoder;

  void declare(Parameters& parameters);
};

// Returns an MP4 file with the same frames at the same times, as `options` would decode them, and
// with nothing else. Errors give a cause, and the caller adds the file's name.
Tensor reencode(const video::VideoFile& file, DecodeOptions options, const Reencoding& settings);

}  // namespace stoker
