#pragma once

#include "base/fail.h"
#include "base/params/parameters.h"
#include "op/context.h"

namespace stoker {

// The argument `aligned` of the ops that crop or pad by a number of pixels. The same number covers
// another part of each image in a pair of low and high resolution.
struct Aligning {
  std::optional<bool> aligned;

  void declare(Parameters& parameters) {
    parameters.optional(
        "aligned", aligned,
        "For an image that is a whole multiple of the first one's size: whether it "
        "gets the same part, as a larger result. None makes such an image an error.");
  }

  // `area_of(size)` gives the area to keep of an image of that size.
  void crop(const OpContext& context, Program& program, const Border& border, auto area_of) const {
    const int scale = scale_of(program.size(), context);
    const Rect area = area_of(scale == 1 ? program.size() : context.leading_size);
    program.crop({scale * area.x, scale * area.y, scale * area.width, scale * area.height}, border);
  }

  // How many times larger than the first image this one is cropped.
  int scale_of(Size image, const OpContext& context) const {
    const Size first = context.leading_size;
    if (image == first || aligned == false || (!aligned && context.is_view)) return 1;
    const auto is_multiple = [](Size large, Size small) {
      const int scale = large.width / small.width;
      return large == Size{small.width * scale, small.height * scale};
    };
    if (aligned && is_multiple(image, first)) return image.width / first.width;
    if (!aligned && !is_multiple(image, first) && !is_multiple(first, image)) return 1;
    fail(ErrorKind::shape,
         "the sample has images of {}x{} and {}x{} pixels. To crop or pad the same part of each, "
         "pass aligned=True, with the smaller one first in fields=; the larger must be a whole "
         "multiple of it. To use the same number of pixels for each, pass aligned=False.",
         first.width, first.height, image.width, image.height);
  }
};

}  // namespace stoker
