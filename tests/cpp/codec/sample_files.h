// Small image files of every format, made in memory, and a short way to decode them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "image/codec/bytes.h"
#include "image/codec/codec.h"

namespace stoker::samples {

using File = std::vector<uint8_t>;

struct TestImage {
  Size size;
  int channels = 3;
  std::vector<uint8_t> values;

  ImageView view();
  TestImage crop(Rect area) const;
  bool operator==(const TestImage&) const = default;
};

// Noise, in which any misplaced or wrongly interpolated pixel shows.
TestImage noise(Size size, int channels = 3, unsigned seed = 0);

struct NamedFile {
  std::string name;
  File bytes;
  bool lossless;  // decodes to exactly noise(size)
};

// noise(size) in each format, some in several ways.
std::vector<NamedFile> of_every_format(Size size);

// Decodes as uint8 RGB with decode_file, which takes JPEGs through libjpeg-turbo.
TestImage decode(FileBytes file, std::optional<Rect> crop = {}, int reduction = 1);

}  // namespace stoker::samples
