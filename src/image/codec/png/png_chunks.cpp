#include "image/codec/png/png_chunks.h"

#include <libdeflate.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <optional>
#include <vector>

#include "base/fail.h"
#include "image/codec/formats.h"
#include "image/codec/inflate.h"
#include "image/codec/orientation.h"

namespace stoker {
namespace {

using namespace std::string_view_literals;

constexpr size_t kSignatureBytes = 8;

struct Chunk {
  std::string_view type;
  FileBytes body;  // as much of it as the file holds
  bool whole;
};

class ChunkReader {
 public:
  explicit ChunkReader(FileBytes file) : rest_(file.subspan(kSignatureBytes)) {}

  std::optional<Chunk> next() {
    if (rest_.size() < 8) return std::nullopt;
    const size_t length = big32(rest_.data());
    const Chunk chunk{as_text(rest_.subspan(4, 4)),
                      rest_.subspan(8, std::min(length, rest_.size() - 8)),
                      length + 12 <= rest_.size()};
    rest_ = chunk.whole ? rest_.subspan(length + 12) : FileBytes{};
    return chunk;
  }

 private:
  FileBytes rest_;
};

void check_checksum(const Chunk& chunk) {
  if (chunk.whole && libdeflate_crc32(0, chunk.type.data(), chunk.body.size() + 4) !=
                         big32(chunk.body.data() + chunk.body.size())) {
    fail_damaged(Format::png, fmt::format("the checksum of its {} chunk is wrong", chunk.type));
  }
}

PixelLayout layout_of(uint8_t color_type) {
  switch (color_type) {
    case 0:
      return PixelLayout::gray;
    case 2:
      return PixelLayout::rgb;
    case 3:
      return PixelLayout::palette;
    case 4:
      return PixelLayout::gray_alpha;
    case 6:
      return PixelLayout::rgba;
    default:
      fail_damaged(Format::png, fmt::format("there is no colour type {}", color_type));
  }
}

PngHeader read_png_header(FileBytes file, ChunkReader& reader) {
  const std::optional<Chunk> chunk = reader.next();
  if (!chunk || !chunk->whole) fail_cut(Format::png, file, "in its header");
  if (chunk->type == "CgBI")
    fail_unsupported(Format::png, "is Apple's variant for iOS apps (CgBI)");
  const FileBytes body = chunk->body;
  if (chunk->type != "IHDR" || body.size() != 13) fail_damaged(Format::png, "it has no header");
  check_checksum(*chunk);

  const PngHeader header{checked_size(Format::png, big32(body.data()), big32(&body[4])),
                         layout_of(body[9]), body[8], body[12] != 0};
  const int least_depth = PixelFormat{header.layout}.channels() == 1 ? 1 : 8;
  const int most_depth = header.layout == PixelLayout::palette ? 8 : 16;
  if (!std::has_single_bit(body[8]) || header.depth < least_depth || header.depth > most_depth) {
    fail_damaged(Format::png,
                 fmt::format("colour type {} cannot have {} bits a sample", body[9], body[8]));
  }
  if (body[10] != 0 || body[11] != 0 || body[12] > 1) {
    fail_damaged(Format::png, "its header names an unknown compression, filter or interlacing");
  }
  return header;
}

// ImageMagick writes EXIF as text: three lines of heading, then hexadecimal digits.
std::vector<uint8_t> exif_from_text(std::string_view text) {
  for (int line = 0; line < 3; ++line) text.remove_prefix(text.find('\n') + 1);
  std::vector<uint8_t> exif;
  for (size_t at = 0; at + 2 <= text.size(); ++at) {
    uint8_t byte = 0;
    if (std::from_chars(&text[at], &text[at] + 2, byte, 16).ec == std::errc{}) {
      exif.push_back(byte);
      ++at;
    }
  }
  return exif;
}

// The text after a chunk's keyword. Only the start of a compressed one is inflated.
std::vector<uint8_t> text_of(const Chunk& chunk, size_t keyword_bytes) {
  constexpr size_t kMostInflated = size_t{1} << 16;
  FileBytes text = chunk.body.subspan(keyword_bytes);
  if (text.size() < 2) return {};
  const bool compressed = chunk.type == "zTXt" || (chunk.type == "iTXt" && text[0] != 0);
  if (chunk.type == "zTXt") text = text.subspan(1);
  if (chunk.type == "iTXt") {
    text = text.subspan(2);  // then a language and a translated keyword
    for (int field = 0; field < 2; ++field) text = text.subspan(as_text(text).find('\0') + 1);
  }
  if (!compressed) return {text.begin(), text.end()};
  std::vector<uint8_t> inflated(kMostInflated);
  inflated.resize(inflate_zlib(text, inflated).size);
  return inflated;
}

uint8_t find_orientation(ChunkReader reader) {
  constexpr std::string_view kXmp = "XML:com.adobe.xmp\0"sv;
  constexpr std::string_view kExif = "Raw profile type exif\0"sv;
  std::optional<Chunk> xmp_text;
  std::optional<Chunk> exif_text;
  OrientationFinder finder;
  for (auto chunk = reader.next(); chunk && chunk->type != "IEND"; chunk = reader.next()) {
    if (chunk->type == "eXIf") finder.read_exif(chunk->body);
    if (chunk->type != "tEXt" && chunk->type != "zTXt" && chunk->type != "iTXt") continue;
    if (holds_at(chunk->body, 0, kXmp)) xmp_text = chunk;
    if (holds_at(chunk->body, 0, kExif)) exif_text = chunk;
  }
  if (xmp_text) finder.read_xmp(text_of(*xmp_text, kXmp.size()));
  if (exif_text) finder.read_exif(exif_from_text(as_text(text_of(*exif_text, kExif.size()))));
  return finder.orientation();
}

StoredPixels describe_pixels(const PngHeader& header, ChunkReader reader) {
  StoredPixels stored{PixelFormat{header.layout}.channels()};
  if (stored.channels % 2 == 0) stored.alpha = Alpha::in_pixels;
  if (header.depth == 16) {
    stored.dtype = DType::uint16;
    stored.word_bits = 16;
  } else if (header.layout != PixelLayout::palette) {
    return stored;
  }
  const size_t colors = stored.channels < 3 ? 1 : 3;
  for (auto chunk = reader.next(); chunk && chunk->type != "IEND"; chunk = reader.next()) {
    // A colour-key tRNS is ignored: that colour differs from all visible ones, so nothing is lost.
    if (chunk->type == "tRNS" && header.layout == PixelLayout::palette) {
      stored.alpha = Alpha::in_palette;
    } else if (chunk->type == "sBIT" && header.depth == 16 && chunk->body.size() >= colors) {
      const uint8_t bits = std::ranges::max(chunk->body.first(colors));
      if (bits <= 16) stored.declared_bits = bits;
    }
  }
  return stored;
}

}  // namespace

ImageInfo probe_png(FileBytes file) {
  ChunkReader reader(file);
  const PngHeader header = read_png_header(file, reader);
  return {Format::png, header.size, find_orientation(reader), 1, describe_pixels(header, reader)};
}

PngContent read_png_content(FileBytes file, ScratchBuffer& buffer) {
  ChunkReader reader(file);
  PngContent content{read_png_header(file, reader)};
  uint8_t* joined = nullptr;
  while (const std::optional<Chunk> chunk = reader.next()) {
    content.ended = chunk->type == "IEND";
    if (content.ended) break;
    if (chunk->type != "IDAT" && chunk->type != "PLTE" && chunk->type != "tRNS") continue;
    check_checksum(*chunk);
    if (chunk->type == "PLTE") {
      content.palette = chunk->body;
    } else if (chunk->type == "tRNS") {
      content.transparency = chunk->body;
    } else if (content.compressed.empty()) {
      content.compressed = chunk->body;
    } else {
      if (joined == nullptr) {
        joined = buffer.reserve(file.size());
        std::ranges::copy(content.compressed, joined);
      }
      std::ranges::copy(chunk->body, joined + content.compressed.size());
      content.compressed = {joined, content.compressed.size() + chunk->body.size()};
    }
  }
  if (content.compressed.empty()) {
    if (!content.ended) fail_cut(Format::png, file, "before its pixels");
    fail_damaged(Format::png, "it has no pixel data");
  }
  if (content.header.layout == PixelLayout::palette && content.palette.empty()) {
    fail_damaged(Format::png, "its palette is missing");
  }
  return content;
}

}  // namespace stoker
