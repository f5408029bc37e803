// What each format provides. A probe reads headers only; a decode is given what its probe returned.
#pragma once

#include <cstdint>
#include <string_view>

#include "image/codec/bytes.h"
#include "image/codec/codec.h"
#include "image/codec/scratch.h"
#include "stoker/error.h"

namespace stoker {

ImageInfo probe_jpeg(FileBytes file);
ImageInfo probe_png(FileBytes file);
ImageInfo probe_webp(FileBytes file);
ImageInfo probe_tiff(FileBytes file);
ImageInfo probe_bmp(FileBytes file);
ImageInfo probe_gif(FileBytes file);
ImageInfo probe_pnm(FileBytes file);

// Decodes any JPEG that libjpeg-turbo can. A crop equals the same slice of the whole image at that
// reduction. A cut file always fails; damaged entropy data fails if it comes before the crop's end.
void decode_with_libjpeg(const DecodeJob& job, CodecScratch& scratch);
void decode_png(const DecodeJob& job, CodecScratch& scratch);
void decode_webp(const DecodeJob& job, CodecScratch& scratch);
void decode_tiff(const DecodeJob& job, CodecScratch& scratch);
void decode_bmp(const DecodeJob& job, CodecScratch& scratch);
void decode_gif(const DecodeJob& job, CodecScratch& scratch);
void decode_pnm(const DecodeJob& job, CodecScratch& scratch);

using DecodeFunction = void (*)(const DecodeJob&, CodecScratch&);

// The format's name in messages, such as "WebP".
std::string_view title_of(Format format);

// Decodes a file of any format on its own, a JPEG through libjpeg-turbo.
void decode_file(const DecodeJob& job, CodecScratch& scratch);

// Throws if the request does not fit the image.
void check_request(const DecodeJob& job);

// Detects the format from the first bytes. A file that is no image is an `other` one too.
Format identify(FileBytes file);

// The name of an `other` format whose signature the file has, such as "AVIF". It may be empty.
std::string_view other_format_of(FileBytes file);

// Whether the signature shows a format that stoker or Pillow reads, with a plug-in if need be.
// Arbitrary bytes can pass for the formats with no signature, such as TGA, so those give false.
bool has_image_signature(FileBytes file);

// Says what a file that no decoder takes seems to be.
[[noreturn]] void fail_as_unreadable(FileBytes file);

// A header's width and height. Throws if no image can have them.
Size checked_size(Format format, int64_t width, int64_t height);

// "the PNG ends after 1,024 bytes, in its header."
[[noreturn]] void fail_cut(Format format, FileBytes file, std::string_view place);
// "the PNG ends after 1,024 bytes, in row 3 of 32." Rows are given from 0 and printed from 1.
[[noreturn]] void fail_cut_in_row(Format format, FileBytes file, int64_t row, int height);
// "the PNG is damaged: ..."
[[noreturn]] void fail_damaged(Format format, std::string_view cause);
// "the PNG is damaged: its compressed data breaks off in row 3 of 32."
[[noreturn]] void fail_damaged_in_row(Format format, std::string_view fault, int64_t row,
                                      int height);
// "the JPEG has 12 bits a sample, which stoker cannot read. ..."
[[noreturn]] void fail_unsupported(Format format, std::string_view trait);

// What fail_unsupported() throws.
struct UnsupportedImage : Error {
  using Error::Error;
};

}  // namespace stoker
