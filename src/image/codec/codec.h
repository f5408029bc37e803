// Image files to pixels. The format is detected by content, never by name.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>

#include "base/image.h"
#include "base/text.h"

namespace stoker {

// The host decodes any `other` format; see host_codec.h.
enum class Format : uint8_t { jpeg, png, webp, tiff, bmp, gif, pnm, other };
STOKER_NAMES(Format, "jpeg", "png", "webp", "tiff", "bmp", "gif", "pnm", "other")

enum class Color : uint8_t {
  rgb,  // these three as Pillow's convert() gives them
  gray,
  rgba,
  index,   // one channel: a palette's indices or a grey image's values, for masks
  stored,  // the file's own channels and values, in ImageInfo::stored's type
};
STOKER_NAMES(Color, "rgb", "gray", "rgba", "index", "stored")

// Whether values are neither scaled nor blended.
constexpr bool keeps_values(Color color) { return color == Color::index || color == Color::stored; }

constexpr int channels_of(Color color, int stored_channels) {
  if (color == Color::stored) return stored_channels;
  return color == Color::rgb ? 3 : color == Color::rgba ? 4 : 1;
}

// This is the size above which Pillow refuses an image.
inline constexpr int64_t kDefaultMaxPixels = 178'956'970;

enum class Alpha : uint8_t { none, in_palette, in_pixels };

// How a file holds its pixels.
struct StoredPixels {
  int channels = 3;            // a palette's indices are one channel
  DType dtype = DType::uint8;  // a type that image ops take, and that holds every value exactly
  Alpha alpha = Alpha::none;

  // 16 or 32 if the samples are integers of that width, of which the data may use fewer bits. It is
  // 0 if the format defines the value of white.
  uint8_t word_bits = 0;
  uint8_t declared_bits = 0;  // the data's depth according to the file's metadata, or 0
  bool white_is_zero = false;
};

// What a file's header says.
struct ImageInfo {
  Format format = Format::jpeg;
  Size size;                  // as stored, before orientation
  uint8_t orientation = 1;    // the EXIF value, 1 to 8
  uint8_t max_reduction = 1;  // the largest DecodeRequest::reduction that this file allows
  StoredPixels stored = {};
  bool is_lossy = false;  // The compression changes pixels, as JPEG's does.
};

// The size of an image decoded at 1/reduction.
constexpr Size reduced_size(Size size, int reduction) {
  return {(size.width + reduction - 1) / reduction, (size.height + reduction - 1) / reduction};
}

struct DecodeRequest {
  Rect crop;          // in stored orientation, in pixels of the reduced image
  int reduction = 1;  // 1, 2, 4 or 8
  Color color = Color::rgb;
  DType dtype = DType::uint8;  // or uint16; values are scaled to the type's range, indices are not
  int bits = 0;  // the data's depth in a file with StoredPixels::word_bits, or 0 to go by the file
  std::optional<std::array<uint8_t, 3>> background = {};  // what shows through transparent pixels

  bool uses_alpha() const { return color == Color::rgba || background.has_value(); }
};

// Reads the header. Throws a decode error that gives the cause; the caller adds the file's name.
ImageInfo probe(std::span<const uint8_t> file, int64_t max_pixels = kDefaultMaxPixels);

struct DecodeJob {
  std::span<const uint8_t> file;
  ImageInfo info;
  DecodeRequest request;
  RowSink* sink = nullptr;  // receives the crop
};

class SeekIndexStore;

// One thread's decoders and their scratch memory.
class Decoder {
 public:
  // `seek_indexes` may be null, and otherwise outlives the decoder.
  explicit Decoder(SeekIndexStore* seek_indexes = nullptr);
  ~Decoder();

  void decode(const DecodeJob& job);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace stoker
