#include "op/image/geometry/fitting.h"

namespace stoker {
namespace {

struct SmartResize {
  Size size;
  Resizing resizing;

  void declare(Parameters& parameters) {
    parameters.doc(
        "Crops the middle to the shape of a size, and resizes to it.\n\n"
        "The crop is `min(H, int(W * height / width))` by `min(W, int(H * width / height))`. With "
        "`antialias=False` this is Keras's smart_resize.");
    parameters.required("size", size, "The result's (height, width).", kSide);
    resizing.declare(parameters);
  }

  void infer(const ImageForm& /*input*/, ImageForm& output) const { output.size = size; }

  void plan(Program& program) const { resize_with_crop(program, size, resizing); }
};

STOKER_OP(SmartResize);

}  // namespace
}  // namespace stoker
