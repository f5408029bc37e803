#pragma once

#include <vector>

#include "image/program/planner.h"
#include "sample/decode_options.h"

namespace stoker {

struct EncodedFrame {
  Tensor file;
  ImageInfo info = {};  // filled in when the field's program is opened
};

// Reads the frames' headers, and starts the program that works on their pixels.
Program open_encoded(std::vector<EncodedFrame>& frames, const DecodeOptions& options);

// What to decode of one of those files, and what then remains of the program. `reduction_margin`
// is as for plan_decoding().
Plan plan_file(const Program& program, const ImageInfo& file, const DecodeOptions& options,
               double reduction_margin);

}  // namespace stoker
