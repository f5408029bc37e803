// What the ops that fit an image into a detector's frame share.
#pragma once

#include <algorithm>

#include "op/arguments.h"

namespace stoker {

// The factor at which `image` just fits within `frame`.
inline double fitting_scale(Size image, Size frame) {
  return std::min(static_cast<double>(frame.width) / image.width,
                  static_cast<double>(frame.height) / image.height);
}

inline Size scaled_size(Size image, double scale) {
  return {std::max(1, round_to_even(image.width * scale)),
          std::max(1, round_to_even(image.height * scale))};
}

// The argument `fill`, whose default is the grey that YOLO models are trained with.
struct GrayFill {
  std::optional<ChannelValues> fill;

  void declare(Parameters& parameters) {
    parameters.optional("fill", fill,
                        "The value around the image. None is the grey that is 114 in 8 bits.");
  }

  Border border(Program& program) const {
    if (fill) return {BorderMode::constant, fill->for_image(program, "fill")};
    return Border::constant(std::max(program.output().white, 0.0F) * 114 / 255);
  }
};

}  // namespace stoker
