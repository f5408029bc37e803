#include "op/image/geometry/fitting.h"

namespace stoker {
namespace {

struct ScaleAndCenterCrop {
  Size scale_size;
  Size size;
  Resizing resizing;

  void declare(Parameters& parameters) {
    parameters.doc(
        "Fits the whole image into one size, padding with black, and keeps the middle.\n\n"
        "It is `ResizeWithPad(scale_size)` and then a crop at `(scale_size - size) // 2`.");
    parameters.required("scale_size", scale_size, "The (height, width) to fit within.", kSide);
    parameters.required("size", size, "The result's (height, width).", kSide);
    resizing.declare(parameters);
  }

  void check() const {
    if (size.width > scale_size.width || size.height > scale_size.height) {
      fail(ErrorKind::argument,
           "ScaleAndCenterCrop: size must be at most scale_size, ({}, {}); got ({}, {}).",
           scale_size.height, scale_size.width, size.height, size.width);
    }
  }

  void infer(const ImageForm& /*input*/, ImageForm& output) const { output.size = size; }

  void plan(Program& program) const {
    resize_with_pad(program, scale_size, resizing, {});
    program.crop({(scale_size.width - size.width) / 2, (scale_size.height - size.height) / 2,
                  size.width, size.height});
  }
};

STOKER_OP(ScaleAndCenterCrop);

}  // namespace
}  // namespace stoker
