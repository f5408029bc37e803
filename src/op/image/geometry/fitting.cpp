#include "op/image/geometry/fitting.h"

#include <algorithm>

namespace stoker {

void resize_with_pad(Program& program, Size size, const Resizing& resizing, const Border& border) {
  // In single precision, because TensorFlow's rounding errors decide the size.
  const auto width = static_cast<float>(program.size().width);
  const auto height = static_cast<float>(program.size().height);
  const auto full_width = static_cast<float>(size.width);
  const auto full_height = static_cast<float>(size.height);
  const float ratio = std::max({width / full_width, height / full_height, 1e-9F});
  resizing.resize(program, {std::max(1, static_cast<int>(width / ratio)),
                            std::max(1, static_cast<int>(height / ratio))});
  const int left = static_cast<int>((full_width - width / ratio) / 2);
  const int top = static_cast<int>((full_height - height / ratio) / 2);
  program.crop({-left, -top, size.width, size.height}, border);
}

void resize_with_crop(Program& program, Size size, const Resizing& resizing) {
  const Size image = program.size();
  const auto width = static_cast<int>(
      clamped<int64_t>(int64_t{image.height} * size.width / size.height, 1, image.width));
  const auto height = static_cast<int>(
      clamped<int64_t>(int64_t{image.width} * size.height / size.width, 1, image.height));
  program.crop({(image.width - width) / 2, (image.height - height) / 2, width, height});
  resizing.resize(program, size);
}

}  // namespace stoker
