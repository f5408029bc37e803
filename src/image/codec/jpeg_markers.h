// A JPEG's structure, read without decoding anything.
#pragma once

#include "image/codec/bytes.h"

namespace stoker {

// Each scan of a progressive file costs a pass over the image. Real files have about ten.
inline constexpr int kMaxJpegScans = 500;

struct JpegStructure {
  // Without an end marker, only decoding to the last row shows whether the file is truncated.
  bool has_end_marker = false;
  bool has_every_coefficient = false;
  FileBytes content;  // the file, less the zeros that an interrupted copy left
};

// Throws if the file lacks a scan or has too many. Takes constant time for most one-scan files.
JpegStructure check_jpeg_structure(FileBytes file);

}  // namespace stoker
