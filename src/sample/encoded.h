#pragma once

#include <vector>

#include "program/program.h"
#include "sample/decode_options.h"

namespace stoker {

struct EncodedFrame {
  Tensor file;
  ImageInfo info = {};  // filled in when the field's program is opened
};

// Reads the frames' headers, and starts the program that works on their pixels.
Program open_encoded(std::vector<EncodedFrame>& frames, const DecodeOptions& options);

}  // namespace stoker
