#pragma once

#include <span>
#include <vector>

#include "base/image.h"

namespace stoker {

enum class Layout : uint8_t { unset, nhwc, nchw };

struct ImageType {
  Size size;
  int channels = 3;
  DType dtype = DType::uint8;
  float white = 255;  // the value of full brightness

  static ImageType of(Size size, int channels, DType dtype);
};

// What will be done to one image.
class Program {
 public:
  explicit Program(const ImageType& input);

  const ImageType& input() const;
  const ImageType& output() const;
  Size size() const { return output().size; }
  bool empty() const;

  // How the result is written. It is unset, which writes NHWC, until an op or the loader says.
  Layout layout() const;
  void set_layout(Layout layout);

  // Turns a stored image upright, by its EXIF value.
  void apply_orientation(int exif_orientation);
};

}  // namespace stoker
