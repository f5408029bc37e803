#include "op/arguments.h"

namespace stoker {
namespace {

struct RandomResizedCrop {
  static constexpr int kAttempts = 10;

  Size size;
  Interval scale{0.08, 1};
  Interval ratio{3.0 / 4, 4.0 / 3};
  Resizing resizing;

  void declare(Parameters& parameters) {
    parameters.doc(
        "Crops a rectangle of random area and shape, and resizes it.\n\n"
        "The area is `H * W * U(scale)` and the width over the height `exp(U(log(ratio)))`, as in "
        "torchvision. After ten draws that do not fit, the middle of the image is used.");
    parameters.required("size", size, "The result's (height, width).", kSide);
    parameters.optional("scale", scale, "The crop's share of the image's area.", between(0, 100));
    parameters.optional("ratio", ratio, "The crop's width over its height.", between(0.001, 1000));
    resizing.declare(parameters);
  }

  Rect draw_crop(Rng& rng, Size image) const {
    for (int attempt = 0; attempt < kAttempts; ++attempt) {
      const double area = static_cast<double>(image.area()) * draw(rng, scale);
      const double shape = draw_ratio(rng, ratio);
      const Size crop{round_to_even(std::sqrt(area * shape)),
                      round_to_even(std::sqrt(area / shape))};
      if (crop.area() > 0 && crop.width <= image.width && crop.height <= image.height) {
        return draw_position(rng, crop, image);
      }
    }
    const int width = clamped(round_to_even(image.height * ratio.high), 1, image.width);
    const int height = clamped(round_to_even(image.width / ratio.low), 1, image.height);
    return {(image.width - width) / 2, (image.height - height) / 2, width, height};
  }

  void plan(Rng& rng, Program& program) const {
    program.crop(draw_crop(rng, program.size()));
    resizing.resize(program, size);
  }
};

STOKER_OP(RandomResizedCrop);

}  // namespace
}  // namespace stoker
