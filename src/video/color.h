#pragma once

#include "image/codec/codec.h"
#include "video/picture.h"

namespace stoker::video {

// Hands `sink` the request's crop of the picture, by the formula in docs/video.md. Color::stored
// gives Y, U and V as they are, with each U and V repeated over the pixels that share it.
void convert(const Picture& picture, const DecodeRequest& request, RowSink& sink);

}  // namespace stoker::video
