#include "op/image/geometry/letterboxing.h"

namespace stoker {
namespace {

struct Letterbox {
  Size size;
  bool upscale = true;
  bool center = true;
  std::optional<int> multiple;
  GrayFill fill;
  Resizing resizing;

  void declare(Parameters& parameters) {
    parameters.doc(
        "Resizes to fit within a size, keeping the shape, and pads the rest with grey, as "
        "detectors expect.\n\n"
        "With `r = min(width / W, height / H)` the image becomes `round(r * H)` by `round(r * W)`. "
        "An odd pixel of padding goes to the right or the bottom.");
    parameters.required("size", size, "The result's (height, width).", kSide);
    parameters.optional("upscale", upscale, "False leaves a smaller image at its own size.");
    parameters.optional("center", center, "False puts the image at the top left, as YOLOX does.");
    parameters.optional("multiple", multiple,
                        "Pads each side only to a multiple of this, such as the model's stride.",
                        kSide);
    fill.declare(parameters);
    resizing.declare(parameters);
  }

  void check() const {
    if (!multiple || (size.width % *multiple == 0 && size.height % *multiple == 0)) return;
    fail(ErrorKind::argument, "Letterbox: size must be a multiple of {}; got ({}, {}).", *multiple,
         size.height, size.width);
  }

  void infer(const ImageForm& /*input*/, ImageForm& output) const {
    if (!multiple) output.size = size;
  }

  void plan(Program& program) const {
    const double scale = fitting_scale(program.size(), size);
    const Size image = scaled_size(program.size(), upscale ? scale : std::min(scale, 1.0));
    const auto padded = [&](int side) { return (side + *multiple - 1) / *multiple * *multiple; };
    const Size frame = multiple ? Size{padded(image.width), padded(image.height)} : size;
    const auto start = [&](int padding) { return center ? -(padding / 2) : 0; };
    resizing.resize(program, image);
    program.crop({start(frame.width - image.width), start(frame.height - image.height), frame.width,
                  frame.height},
                 fill.border(program));
  }
};

STOKER_OP(Letterbox);

}  // namespace
}  // namespace stoker
