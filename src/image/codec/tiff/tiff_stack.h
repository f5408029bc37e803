// ImageJ, OME and tifffile store one image of several bands as several pages, and say so in the
// first page's description.
#pragma once

#include <cstdint>
#include <optional>

#include "base/image.h"
#include "image/codec/tiff/tiff_file.h"

namespace stoker {

struct TiffStack {
  uint32_t pages = 0;
  uint32_t spacing = 1;  // from one band's page to the next, where slices or frames lie between
  // tifffile makes each row of an array of (height, width, bands) a page of (width, bands).
  bool pages_are_rows = false;

  Size size(Size page) const {
    return pages_are_rows ? Size{page.height, static_cast<int>(pages)} : page;
  }
  int bands(Size page) const { return pages_are_rows ? page.width : static_cast<int>(pages); }
};

// Nothing if the first page is a whole image.
std::optional<TiffStack> find_tiff_stack(const TiffFile& tiff);

}  // namespace stoker
