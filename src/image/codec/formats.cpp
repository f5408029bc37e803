#include "image/codec/formats.h"

#include <algorithm>
#include <array>
#include <bit>

#include "base/fail.h"
#include "base/text.h"
#include "image/codec/content_checks.h"
#include "image/codec/host_codec.h"

namespace stoker {
namespace {

// These keep the bytes of a row within an int.
constexpr int64_t kLongestSide = int64_t{1} << 26;
constexpr int64_t kMostRowBytes = int64_t{1} << 30;

// A Huffman-coded block takes at least a bit. Arithmetic coding, and scans that leave out the DC
// coefficients, would let a few bytes make libjpeg fill a gigabyte.
constexpr int64_t kMostJpegPixelsPerByte = 2048;
constexpr int64_t kAnyJpegMayHave = int64_t{4096} * 4096;

struct FormatCodec {
  std::string_view title;
  ImageInfo (*probe)(FileBytes);
  DecodeFunction decode;
};

ImageInfo probe_other(FileBytes file) {
  const std::optional<ImageInfo> info = probe_on_host(file, other_format_of(file));
  if (!info) fail_as_unreadable(file);
  return *info;
}

const FormatCodec& codec_of(Format format) {
  static constexpr std::array<FormatCodec, 8> kCodecs = {{
      {"JPEG", probe_jpeg, decode_with_libjpeg},
      {"PNG", probe_png, decode_png},
      {"WebP", probe_webp, decode_webp},
      {"TIFF", probe_tiff, decode_tiff},
      {"BMP", probe_bmp, decode_bmp},
      {"GIF", probe_gif, decode_gif},
      {"PNM", probe_pnm, decode_pnm},
      {"image", probe_other, decode_on_host},
  }};
  return kCodecs[static_cast<size_t>(format)];
}

// Pillow's libjpeg reads lossless JPEG, and a plug-in reads JPEG-LS.
ImageInfo probe_any(FileBytes file) {
  const Format format = identify(file);
  try {
    return codec_of(format).probe(file);
  } catch (const UnsupportedImage&) {
    const auto info = format == Format::jpeg ? probe_on_host(file, "JPEG") : std::nullopt;
    if (!info) throw;
    return *info;
  }
}

std::string in_row(int64_t row, int height) {
  return fmt::format("in row {} of {}", with_commas(std::min<int64_t>(row + 1, height)),
                     with_commas(height));
}

}  // namespace

std::string_view title_of(Format format) { return codec_of(format).title; }

ImageInfo probe(std::span<const uint8_t> file, int64_t max_pixels) {
  ImageInfo info = probe_any(file);
  info.is_lossy |= info.format == Format::jpeg;
  if (info.size.area() > max_pixels) {
    fail(ErrorKind::decode,
         "the {} claims {} x {} pixels, more than the limit of {} in all. Raise max_pixels if it "
         "really is that large.",
         title_of(info.format), with_commas(info.size.width), with_commas(info.size.height),
         with_commas(max_pixels));
  }
  // Every four channels count as a pixel.
  const int channels = info.stored.channels;
  if (channels > 4 &&
      (info.size.area() / 4 > max_pixels / channels ||
       int64_t{info.size.width} * channels * static_cast<int64_t>(size_of(info.stored.dtype)) >
           kMostRowBytes)) {
    fail(ErrorKind::decode,
         "the {} claims {} bands of {} x {} pixels, which is too large. Every four bands count as "
         "one pixel towards max_pixels, and a row may take 1 GiB.",
         title_of(info.format), with_commas(channels), with_commas(info.size.width),
         with_commas(info.size.height));
  }
  if (info.format == Format::jpeg &&
      info.size.area() > std::max(kAnyJpegMayHave, std::ssize(file) * kMostJpegPixelsPerByte)) {
    fail_cut(info.format, file,
             fmt::format("too few for {} x {} pixels", with_commas(info.size.width),
                         with_commas(info.size.height)));
  }
  return info;
}

void check_request(const DecodeJob& job) {
  const Rect crop = job.request.crop;
  const int reduction = job.request.reduction;
  const DType dtype = job.request.dtype;
  if (reduction > job.info.max_reduction ||
      !std::has_single_bit(static_cast<unsigned>(reduction)) || reduction < 1) {
    fail(ErrorKind::argument, "this {} cannot be decoded at 1/{} of its size.",
         title_of(job.info.format), reduction);
  }
  const Size size = reduced_size(job.info.size, reduction);
  if (crop.x < 0 || crop.y < 0 || crop.width < 1 || crop.height < 1 ||
      crop.width > size.width - crop.x || crop.height > size.height - crop.y) {
    fail(ErrorKind::argument, "a crop of {} x {} at ({}, {}) does not fit an image of {} x {}.",
         crop.width, crop.height, crop.x, crop.y, size.width, size.height);
  }
  const DType narrowest = job.request.color == Color::stored ? job.info.stored.dtype : DType::uint8;
  if (dtype != narrowest && (narrowest != DType::uint8 || dtype != DType::uint16)) {
    fail(ErrorKind::argument, "this {} cannot be decoded to {}.", title_of(job.info.format),
         name_of(dtype));
  }
}

void decode_file(const DecodeJob& job, CodecScratch& scratch) {
  check_request(job);
  decode_with_checks(job, scratch, codec_of(job.info.format).decode);
}

Size checked_size(Format format, int64_t width, int64_t height) {
  if (std::min(width, height) < 1 || std::max(width, height) > kLongestSide) {
    fail(ErrorKind::decode, "the {} claims {} x {} pixels; a side must have from 1 to {}.",
         title_of(format), with_commas(width), with_commas(height), with_commas(kLongestSide));
  }
  return {static_cast<int>(width), static_cast<int>(height)};
}

void fail_cut(Format format, FileBytes file, std::string_view place) {
  fail(ErrorKind::decode, "the {} ends after {} bytes, {}.", title_of(format),
       with_commas(std::ssize(file)), place);
}

void fail_cut_in_row(Format format, FileBytes file, int64_t row, int height) {
  fail_cut(format, file, in_row(row, height));
}

void fail_damaged(Format format, std::string_view cause) {
  fail(ErrorKind::decode, "the {} is damaged: {}.", title_of(format), cause);
}

void fail_damaged_in_row(Format format, std::string_view fault, int64_t row, int height) {
  fail_damaged(format, fmt::format("its compressed data {} {}", fault, in_row(row, height)));
}

void fail_unsupported(Format format, std::string_view trait) {
  throw UnsupportedImage(ErrorKind::decode,
                         fmt::format("the {} {}, which stoker cannot read. Convert it to PNG.",
                                     title_of(format), trait));
}

}  // namespace stoker
