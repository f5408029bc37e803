// Formats that stoker has no decoder for belong to the host, which in Python means Pillow. Its
// codec answers
//
//   call(file, format)         None if it knows no such format, or else a header:
//                              {"image", "width", "height", "orientation", "channels", "dtype",
//                               "word_bits", "alpha", "is_lossy"}
//   header["image"](x, y, width, height, color)
//                              [pixels, dtype, channels] of that crop: grey or RGB, with or without
//                              alpha, of 8 or 16 bits; or for "stored" as the header describes them
//
// `format` is what the file's signature says, such as "AVIF", or None. Any thread may call both.
#pragma once

#include <optional>
#include <string_view>

#include "image/codec/formats.h"
#include "stoker/value.h"

namespace stoker {

// Set once, by the host.
using CallHostCodec = Value (*)(const Handle& target, const List& arguments);
void set_host_codec(Handle codec, CallHostCodec call);

// Empty if there is no host, or it knows no such format. `format` may be empty.
std::optional<ImageInfo> probe_on_host(FileBytes file, std::string_view format);

void decode_on_host(const DecodeJob& job, CodecScratch& scratch);

}  // namespace stoker
