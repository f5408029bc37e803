#pragma once

#include <cstdint>
#include <optional>

#include "image/codec/bytes.h"

namespace stoker {

// Finds the orientation in a file's metadata by Pillow's rule: EXIF's, or else XMP's. Damaged
// metadata never fails an image; it counts as absent.
class OrientationFinder {
 public:
  // A TIFF structure, with or without "Exif\0\0" before it.
  void read_exif(FileBytes exif);
  void read_xmp(FileBytes xmp);

  // 1 to 8.
  uint8_t orientation() const;

 private:
  std::optional<uint32_t> from_exif_;
  std::optional<uint32_t> from_xmp_;
};

}  // namespace stoker
