#include "op/image/color/steps.h"

namespace stoker {
namespace {

struct GaussianBlur {
  static constexpr ImageEffect kEffect = ImageEffect::edits;

  std::optional<Size> turned_kernel;  // torchvision gives the width first, unlike every other size
  Interval sigma{0.1, 2};

  void declare(Parameters& parameters) {
    parameters.doc(
        "Blurs with a Gaussian of random width.\n\n"
        "A neighbour at distance `d` weighs `exp(-d ** 2 / (2 * sigma ** 2))`. The image is "
        "mirrored at its edges, as in torchvision.");
    parameters.optional("kernel_size", turned_kernel,
                        "Odd, or an odd (width, height); None reaches four sigmas each way.",
                        between(1, 2001));
    parameters.optional("sigma", sigma, "In pixels: a value or a range.", between(0.001, 250));
  }

  void check() const {
    if (turned_kernel && turned_kernel->area() % 2 == 0) {
      fail(ErrorKind::argument, "GaussianBlur: kernel_size must be odd; got ({}, {}).",
           turned_kernel->height, turned_kernel->width);
    }
  }

  bool is_random() const { return sigma.varies(); }

  void plan(Rng& rng, Program& program) const {
    std::optional<Size> kernel = turned_kernel;
    if (kernel) std::swap(kernel->width, kernel->height);
    gaussian_blur(program, draw(rng, sigma), kernel);
  }
};

STOKER_OP(GaussianBlur);

}  // namespace
}  // namespace stoker
