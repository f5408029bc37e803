#pragma once

#include "image/codec/codec.h"
#include "image/codec/scratch.h"

namespace stoker {

// Decodes any JPEG that libjpeg-turbo can. A crop equals the same slice of the whole image at that
// reduction. A cut file always fails; damaged entropy data fails if it comes before the crop's end.
void decode_with_libjpeg(const DecodeJob& job, CodecScratch& scratch);

}  // namespace stoker
