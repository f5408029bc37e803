// What the fuzzers of PNG, BMP, PNM, TIFF and GIF require: a file is either refused with a decode
// error or gives every row, and a crop has the pixels of that part of the whole image.
//
// An input is a file followed by the bytes of `Choices`, so that the fuzzer varies both.
#pragma once

#include <algorithm>
#include <cstring>
#include <optional>
#include <vector>

#include "image/codec/formats.h"
#include "require.h"
#include "stoker/error.h"

namespace stoker::image_check {

using Bytes = std::vector<uint8_t>;

// Small images are quick, and reach the same code as large ones.
inline constexpr int64_t kMaxPixels = 1 << 13;

struct Choices {
  uint8_t color, depth, bits, background;
  uint8_t left, top, width, height;
};

struct Input {
  Bytes file;  // a copy, so that reading beyond its end is caught
  Choices choices{};
};

inline Input split_input(const uint8_t* data, size_t size) {
  if (size < sizeof(Choices)) return {};
  Input input{Bytes(data, data + size - sizeof(Choices))};
  std::memcpy(&input.choices, data + input.file.size(), sizeof(Choices));
  return input;
}

// Any request for the whole image that DecodeOptions::check() allows.
inline DecodeRequest choose_request(const ImageInfo& info, Choices choices) {
  DecodeRequest request{Rect::whole(info.size)};
  request.color = static_cast<Color>(choices.color % names(Color{}).size());
  if (choices.depth % 2 == 1) request.dtype = DType::uint16;
  if (request.color == Color::stored && info.stored.dtype != DType::uint8) {
    request.dtype = info.stored.dtype;
  }
  if (!keeps_values(request.color) && choices.bits <= 32) request.bits = choices.bits;
  if ((request.color == Color::rgb || request.color == Color::gray) && choices.background > 127) {
    request.background = {choices.background, 0, 255};
  }
  return request;
}

inline Rect choose_crop(Size size, Choices choices) {
  const int x = choices.left % size.width;
  const int y = choices.top % size.height;
  return {x, y, 1 + choices.width % (size.width - x), 1 + choices.height % (size.height - y)};
}

class RowCollector final : public RowSink {
 public:
  RowCollector(const ImageInfo& info, const DecodeRequest& request)
      : request_(request), channels_(channels_of(request.color, info.stored.channels)) {}

  void accept(const ImageView& strip, int first_row) override {
    require(first_row == std::ssize(rows), "rows arrive in order");
    require(strip.size.width == request_.crop.width, "rows are as wide as the crop");
    require(strip.channels == channels_ && strip.dtype == request_.dtype,
            "pixels have the type that the header promised");
    for (int y = 0; y < strip.size.height; ++y) {
      rows.emplace_back(strip.row<uint8_t>(y), strip.row<uint8_t>(y) + strip.row_bytes());
    }
  }

  std::vector<Bytes> rows;

 private:
  DecodeRequest request_;
  int channels_;
};

template <class Read>
auto unless_refused(Read read) -> std::optional<decltype(read())> {
  try {
    return read();
  } catch (const Error& error) {
    require(error.kind() == ErrorKind::decode, "a bad file is a decode error");
    return std::nullopt;
  }
}

// Fresh scratch memory lets the sanitizer see its true bounds. This kind, which an earlier image
// has filled, reveals pixels that a decoder returns without having written them.
inline CodecScratch used_scratch() {
  constexpr size_t kBytes = 4096;
  CodecScratch scratch;
  for (auto* buffer :
       {&scratch.assembled, &scratch.stored, &scratch.expanded, &scratch.converted}) {
    std::memset(buffer->reserve(kBytes), 0x35, kBytes);
  }
  return scratch;
}

inline std::optional<std::vector<Bytes>> decode_rows(FileBytes file, const ImageInfo& info,
                                                     const DecodeRequest& request,
                                                     CodecScratch scratch = {}) {
  return unless_refused([&] {
    RowCollector collector(info, request);
    decode_file({file, info, request, &collector}, scratch);
    require(std::ssize(collector.rows) == request.crop.height, "every row arrives");
    return std::move(collector.rows);
  });
}

inline void check_image(Format format, const Input& input) {
  if (unless_refused([&] { return identify(input.file); }) != format) return;
  const auto info = unless_refused([&] { return probe(input.file, kMaxPixels); });
  if (!info) return;
  require(info->orientation >= 1 && info->orientation <= 8, "the orientation is one of EXIF's");

  DecodeRequest request = choose_request(*info, input.choices);
  const auto whole = decode_rows(input.file, *info, request);
  const Rect crop = request.crop = choose_crop(info->size, input.choices);
  const auto part = decode_rows(input.file, *info, request,
                                input.choices.depth > 127 ? used_scratch() : CodecScratch{});
  if (!whole) return;  // the damage may lie outside the crop
  require(part.has_value(), "any crop of a readable image is readable");
  const ptrdiff_t pixel_bytes = std::ssize(whole->front()) / info->size.width;
  auto whole_row = whole->begin() + crop.y;
  for (const Bytes& row : *part) {
    require(std::equal(row.begin(), row.end(), (whole_row++)->begin() + crop.x * pixel_bytes),
            "a crop equals that part of the whole image");
  }
}

}  // namespace stoker::image_check
