#include "op/image/geometry/fitting.h"

namespace stoker {
namespace {

struct ResizeWithPad {
  Size size;
  Resizing resizing;
  Padding padding;

  void declare(Parameters& parameters) {
    parameters.doc(
        "Resizes to fit within a size, keeping the shape, and pads the rest.\n\n"
        "With `r = max(W / width, H / height)` the image becomes `floor(H / r)` by "
        "`floor(W / r)` and is centred, as in tf.image.resize_with_pad.");
    parameters.required("size", size, "The result's (height, width).", kSide);
    resizing.declare(parameters);
    padding.declare(parameters);
  }

  void infer(const ImageForm& /*input*/, ImageForm& output) const { output.size = size; }

  void plan(Program& program) const {
    resize_with_pad(program, size, resizing, padding.border(program));
  }
};

STOKER_OP(ResizeWithPad);

}  // namespace
}  // namespace stoker
