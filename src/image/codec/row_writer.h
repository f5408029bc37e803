// The one place where a format's pixels become the colour and depth that were asked for.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "image/codec/codec.h"
#include "image/codec/scratch.h"

namespace stoker {

enum class PixelLayout : uint8_t {
  gray,
  gray_alpha,
  rgb,
  rgba,
  cmyk,
  cmyk_alpha,
  palette,
  palette_alpha,
  bands,  // any number of channels of any type, for Color::stored
};

// Red, green, blue and alpha for each index.
using Palette = std::array<std::array<uint8_t, 4>, 256>;

// Opaque black throughout, which is what an index beyond a file's palette shows.
Palette black_palette();
// For images of one bit: black, then white.
Palette bilevel_palette();

struct PixelFormat {
  PixelLayout layout = PixelLayout::rgb;
  DType dtype = DType::uint8;        // or uint16, aligned and in the machine's byte order
  const Palette* palette = nullptr;  // for the palette layouts, whose indices are uint8
  int bands = 0;

  constexpr int channels() const {
    return std::array{1, 2, 3, 4, 4, 5, 1, 2, bands}[static_cast<size_t>(layout)];
  }
  constexpr size_t pixel_bytes() const { return size_of(dtype) * static_cast<size_t>(channels()); }
};

// Converts the rows of a job's crop and hands them to its sink.
class RowWriter {
 public:
  static constexpr int kStripRows = 16;

  RowWriter(const DecodeJob& job, PixelFormat format, CodecScratch& scratch);

  // The crop's next `rows` rows. `pixels` is at the crop's left edge, and `stride` may be negative.
  void write(const uint8_t* pixels, ptrdiff_t stride, int rows);

  // The whole crop, out of an image whose top left pixel is at `image`.
  void write_crop_of(const uint8_t* image, ptrdiff_t stride);

  // The whole crop, where only `frame` has pixels and every byte around it is `background`.
  void write_framed(const uint8_t* pixels, Rect frame, uint8_t background, ScratchBuffer& buffer);

  // The whole crop, from `fill(y, row)`, which makes the crop's columns of the image's row `y`.
  template <class Fill>
  void write_each_row(ScratchBuffer& buffer, Fill fill) {
    const Rect crop = request_.crop;
    const size_t stride = format_.pixel_bytes() * static_cast<size_t>(crop.width);
    const int strip_rows = crop.height < kStripRows ? crop.height : kStripRows;
    uint8_t* strip = buffer.reserve(stride * static_cast<size_t>(strip_rows));
    for (int y = crop.y; y < crop.bottom();) {
      int rows = 0;
      for (; rows < strip_rows && y < crop.bottom(); ++rows, ++y) {
        fill(y, strip + static_cast<size_t>(rows) * stride);
      }
      write(strip, static_cast<ptrdiff_t>(stride), rows);
    }
  }

 private:
  const uint8_t* scale_to_16_bits(const uint8_t* in) const;
  void convert_row(const uint8_t* in, uint8_t* out) const;

  DecodeRequest request_;
  RowSink* sink_;
  PixelFormat format_;
  int channels_;  // of the result
  bool unchanged_;
  uint16_t* scaled_row_ = nullptr;  // null unless the data has fewer bits than its 16-bit words
  uint8_t* strip_ = nullptr;
  uint8_t* spare_row_ = nullptr;  // holds a row between a change of colour and one of depth
  int next_row_ = 0;
};

}  // namespace stoker
