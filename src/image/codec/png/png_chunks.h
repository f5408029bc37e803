// A PNG's structure: its header, palette and compressed data.
#pragma once

#include <cstddef>

#include "image/codec/bytes.h"
#include "image/codec/row_writer.h"
#include "image/codec/scratch.h"

namespace stoker {

struct PngHeader {
  Size size;
  PixelLayout layout = PixelLayout::rgb;
  int depth = 8;  // bits a sample
  bool interlaced = false;

  size_t pixel_bits() const {
    return static_cast<size_t>(PixelFormat{layout}.channels()) * static_cast<size_t>(depth);
  }
};

struct PngContent {
  PngHeader header;
  FileBytes palette;
  FileBytes transparency;
  FileBytes compressed;  // the zlib stream
  bool ended = false;    // the file reaches its end chunk
};

// Checks the checksums of the chunks that make the pixels. `buffer` joins the stream's pieces.
PngContent read_png_content(FileBytes file, ScratchBuffer& buffer);

}  // namespace stoker
