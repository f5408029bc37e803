#include "op/arguments.h"

namespace stoker {
namespace {

struct ScaleJitter {
  std::vector<int> target_size;
  Interval scale_range{0.1, 2};
  Resizing resizing;

  void declare(Parameters& parameters) {
    parameters.doc(
        "Resizes by a random factor, keeping the shape: the large-scale jitter of Simple "
        "Copy-Paste.\n\n"
        "With `r = U(scale_range) * min(width / W, height / H)` the image becomes `int(r * H)` by "
        "`int(r * W)`, as in torchvision. A `RandomCrop` with `pad_if_needed` then gives all "
        "images one size.");
    parameters.required("target_size", target_size,
                        "What the image fits at a scale of 1: one side, or (width, height) as in "
                        "torchvision.",
                        kSide);
    parameters.optional("scale_range", scale_range, "The factor.", between(0.001, 1000));
    resizing.declare(parameters);
  }

  void check() const {
    if (target_size.size() == 1 || target_size.size() == 2) return;
    fail(ErrorKind::argument, "ScaleJitter: target_size must be one side or (width, height).");
  }

  void plan(Rng& rng, Program& program) const {
    const double width = program.size().width;
    const double height = program.size().height;
    const double factor =
        std::min(target_size.front() / width, target_size.back() / height) * draw(rng, scale_range);
    // The margin keeps a side that fits exactly from losing a pixel to a rounding error.
    const auto scaled = [&](double side) {
      return static_cast<int>(std::clamp(side * factor + 1e-6, 1.0, 0x1p30));
    };
    resizing.resize(program, {scaled(width), scaled(height)});
  }
};

STOKER_OP(ScaleJitter);

}  // namespace
}  // namespace stoker
