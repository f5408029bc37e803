// What a TIFF's samples mean, and how they become pixels that RowWriter takes.
#pragma once

#include <cstddef>
#include <cstdint>

#include "codec/row_writer.h"
#include "codec/tiff_file.h"

namespace stoker {

class TiffSamples {
 public:
  // `photometric` is grey, RGB, Lab, palette or separated. Throws for samples that make no picture.
  TiffSamples(const TiffFile& tiff, uint16_t photometric, Color wanted);

  PixelFormat format() const { return {layout_, dtype_, &palette_}; }

  // How many planes to read: 1 if the samples are interleaved.
  size_t planes() const { return planar_ ? used_ : 1; }

  // Puts `count` pixels of one plane's row, from pixel `first` on, in their channels of `out`.
  void unpack(const uint8_t* row, size_t plane, size_t first, size_t count, uint8_t* out) const;

  // The steps that need every plane unpacked.
  void finish(uint8_t* pixels, size_t count) const;

 private:
  void choose_layout(const TiffFile& tiff, uint16_t photometric, Color wanted);
  void read_palette(const TiffFile& tiff);
  template <class T, class Read>
  void scatter(size_t plane, size_t first, size_t count, T* out, Read read) const;
  uint16_t from_integer(int64_t value) const;
  uint16_t from_real(double value) const;

  int bits_;
  uint16_t number_format_;
  size_t stored_;    // samples a pixel
  size_t used_ = 1;  // the first ones, which make the picture
  bool planar_;
  bool scaled_;  // to the range of dtype_; a mask's values are not
  bool inverted_;
  bool lab_;
  bool premultiplied_ = false;

  PixelLayout layout_ = PixelLayout::gray;
  DType dtype_;
  Palette palette_ = bilevel_palette();
};

}  // namespace stoker
