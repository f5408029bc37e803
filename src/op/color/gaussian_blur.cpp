#include "op/color/steps.h"

namespace stoker {
namespace {

struct GaussianBlur {
  std::optional<Size> kernel;
  Interval sigma{0.1, 2};

  void declare(Parameters& parameters) {
    parameters.doc(
        "Blurs with a Gaussian of random width.\n\n"
        "A neighbour at distance `d` weighs `exp(-d ** 2 / (2 * sigma ** 2))`. The image is "
        "mirrored at its edges, as in torchvision.");
    parameters.optional("kernel_size", kernel,
                        "Odd, or an odd (height, width); None reaches four sigmas each way.",
                        between(1, 2001));
    parameters.optional("sigma", sigma, "In pixels: a value or a range.", between(0.001, 250));
  }

  void check() const {
    if (kernel && kernel->area() % 2 == 0) {
      fail(ErrorKind::argument, "GaussianBlur: kernel_size must be odd; got ({}, {}).",
           kernel->height, kernel->width);
    }
  }

  void plan(Rng& rng, Program& program) const { gaussian_blur(program, draw(rng, sigma), kernel); }
};

STOKER_OP(GaussianBlur);

}  // namespace
}  // namespace stoker
