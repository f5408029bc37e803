// What a TIFF's samples mean, and how they become pixels that RowWriter takes.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "image/codec/row_writer.h"
#include "image/codec/tiff/tiff_file.h"

namespace stoker {

// What a TIFF's tags say about its samples. Nothing is refused here.
struct TiffBands {
  explicit TiffBands(const TiffFile& tiff);

  // Whether TiffSamples reads them. libtiff converts the other colour spaces itself.
  bool is_plain() const;

  // Bands that are neither colour nor alpha.
  size_t extra() const { return count - std::min(count, colors + (has_alpha ? 1 : 0)); }

  DType stored_dtype() const;

  uint16_t photometric;
  uint16_t number_format;
  int bits;
  size_t count;
  size_t colors = 1;
  bool has_alpha = false;  // in the band after the colours
  bool is_premultiplied = false;
};

StoredPixels describe_tiff_pixels(const TiffFile& tiff);

class TiffSamples {
 public:
  // Throws if the samples cannot form an image.
  TiffSamples(const TiffFile& tiff, const TiffBands& bands, const DecodeRequest& request);

  PixelFormat format() const { return {layout_, dtype_, &palette_, static_cast<int>(used_)}; }

  // How many planes to read: 1 if the samples are interleaved.
  size_t planes() const { return planar_ ? used_ : 1; }

  // Puts `count` pixels of one plane's row, from pixel `first` on, in their channels of `out`.
  void expand(const uint8_t* row, size_t plane, size_t first, size_t count, uint8_t* out) const;

  // Does the conversions that need every plane: Lab to sRGB, and undoing premultiplied alpha.
  void finish(uint8_t* pixels, size_t count) const;

 private:
  void choose_layout(const TiffFile& tiff, const TiffBands& bands, const DecodeRequest& request);
  void read_palette(const TiffFile& tiff);
  template <class Use>
  void with_reader(const uint8_t* row, Use use) const;
  template <class T, class Read>
  void scatter(size_t plane, size_t first, size_t count, T* out, Read read) const;
  template <class Number>
  uint16_t level_of(Number value) const;
  [[noreturn]] void fail_beyond_range(double value) const;

  int bits_;
  uint16_t number_format_;
  size_t stored_;    // samples a pixel
  size_t used_ = 1;  // the first ones, which make the image
  bool planar_;
  bool scaled_;  // to the range of dtype_; a mask's values are not
  bool lab_;
  bool premultiplied_ = false;
  int shift_ = 0;           // drops the low bits of integers that have more than 16
  uint16_t inversion_ = 0;  // the value of white, where the file stores white as 0

  PixelLayout layout_ = PixelLayout::gray;
  DType dtype_;
  Palette palette_ = bilevel_palette();
};

}  // namespace stoker
