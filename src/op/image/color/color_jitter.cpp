#include "op/image/color/steps.h"

namespace stoker {
namespace {

struct ColorJitter {
  static constexpr ImageEffect kEffect = ImageEffect::recolors;

  Spread brightness;
  Spread contrast;
  Spread saturation;
  Spread hue;

  void declare(Parameters& parameters) {
    parameters.doc(
        "Changes brightness, contrast, saturation and hue, in a random order.\n\n"
        "The first three give `base + f * (in - base)`, where the base is black, the image's mean "
        "grey and the pixel's grey. One number `d` means `f = U(max(0, 1 - d), 1 + d)`, and for "
        "hue `U(-d, d)`; a pair is the range itself.");
    const Bounds factors = between(0, kMaxBlendFactor - 1);
    parameters.optional("brightness", brightness, "The factor from black.", factors);
    parameters.optional("contrast", contrast, "The factor from the mean grey.", factors);
    parameters.optional("saturation", saturation, "The factor from each pixel's grey.", factors);
    parameters.optional("hue", hue, "Turns of the colour wheel.", between(-0.5, 0.5));
  }

  void plan(Rng& rng, Program& program) const {
    Jitter{brightness.around(1), contrast.around(1), saturation.around(1), hue.around(0)}.plan(
        rng, program);
  }
};

STOKER_OP(ColorJitter);

}  // namespace
}  // namespace stoker
