#include "image/codec/host_codec.h"

#include <array>
#include <utility>

#include "base/fail.h"
#include "base/hash.h"
#include "base/params/argument.h"
#include "image/codec/row_writer.h"

namespace stoker {
namespace {

struct HostCodec {
  Handle codec;
  CallHostCodec call = nullptr;
};

// Never destroyed, since the host may be gone by then.
HostCodec& host_codec() {
  static auto* codec = new HostCodec();
  return *codec;
}

// Some plug-ins decode a file to open it, so a thread keeps the one that it probed last.
struct OpenOnHost {
  uint64_t file_hash = 0;
  Value header;
};
thread_local OpenOnHost last_opened_on_host;

Value open_on_host(FileBytes file, std::string_view format) {
  const HostCodec& host = host_codec();
  if (host.call == nullptr) return {};
  // This is a copy, because a call that is abandoned outlives the file's memory.
  const Tensor content = Tensor::copy_of(DType::uint8, {std::ssize(file)}, file.data());
  return host.call(host.codec, {content, format.empty() ? Value() : Value(std::string(format))});
}

DType dtype_from_host(const Value& name) {
  DType dtype = DType::uint8;
  Argument<DType>::parse(name, dtype);
  return dtype;
}

}  // namespace

void set_host_codec(Handle codec, CallHostCodec call) { host_codec() = {std::move(codec), call}; }

std::optional<ImageInfo> probe_on_host(FileBytes file, std::string_view format) {
  const Value header = open_on_host(file, format);
  if (header.is_null()) return std::nullopt;
  last_opened_on_host = {hash_text(as_text(file)), header};
  const auto number = [&](const char* name) { return *header[name].integer(); };
  const StoredPixels stored{.channels = static_cast<int>(number("channels")),
                            .dtype = dtype_from_host(header["dtype"]),
                            .alpha = static_cast<Alpha>(number("alpha")),
                            .word_bits = static_cast<uint8_t>(number("word_bits"))};
  return ImageInfo{.format = Format::other,
                   .size = checked_size(Format::other, number("width"), number("height")),
                   .orientation = static_cast<uint8_t>(number("orientation")),
                   .stored = stored,
                   .is_lossy = *header["is_lossy"].flag()};
}

void decode_on_host(const DecodeJob& job, CodecScratch& scratch) {
  OpenOnHost opened = std::exchange(last_opened_on_host, {});
  if (opened.header.is_null() || opened.file_hash != hash_text(as_text(job.file))) {
    opened.header = open_on_host(job.file, other_format_of(job.file));
  }
  if (opened.header.is_null()) fail_as_unreadable(job.file);
  const Rect crop = job.request.crop;
  const Value answer = host_codec().call(
      *opened.header["image"].handle(),
      {crop.x, crop.y, crop.width, crop.height, std::string(name_of(job.request.color))});
  const List& parts = *answer.list();
  const Tensor& pixels = *parts[0].tensor();
  const auto channels = static_cast<int>(*parts[2].integer());
  constexpr std::array kLayouts = {PixelLayout::gray, PixelLayout::gray_alpha, PixelLayout::rgb,
                                   PixelLayout::rgba};
  const PixelFormat format{
      .layout = job.request.color == Color::stored ? PixelLayout::bands : kLayouts.at(channels - 1),
      .dtype = dtype_from_host(parts[1]),
      .bands = channels};
  const auto stride = static_cast<ptrdiff_t>(format.pixel_bytes()) * crop.width;
  const bool is_as_probed =
      job.request.color != Color::stored ||
      (channels == job.info.stored.channels && format.dtype == job.info.stored.dtype);
  if (!is_as_probed || pixels.shape[0] != stride * crop.height) {
    fail_damaged(Format::other, "its pixels differ from what its header says");
  }
  RowWriter(job, format, scratch).write(pixels.as<uint8_t>(), stride, crop.height);
}

}  // namespace stoker
