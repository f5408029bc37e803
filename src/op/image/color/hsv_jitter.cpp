#include "op/arguments.h"

namespace stoker {
namespace {

struct HSVJitter {
  static constexpr ImageEffect kEffect = ImageEffect::recolors;

  Spread hue{{0.015, 0.015}};
  Spread saturation{{0.7, 0.7}};
  Spread value{{0.4, 0.4}};

  void declare(Parameters& parameters) {
    parameters.doc(
        "Turns the hue, and multiplies the saturation and the value of the HSV model, as YOLO "
        "recipes do.\n\n"
        "Saturation and value stop at their maximum, so a bright pixel keeps its colour. One "
        "number `d` means a factor of `U(max(0, 1 - d), 1 + d)`, and for hue `U(-d, d)`; a pair is "
        "the range itself.");
    parameters.optional("hue", hue, "Turns of the colour wheel.", between(-0.5, 0.5));
    parameters.optional("saturation", saturation, "The factor of the saturation.", between(0, 10));
    parameters.optional("value", value, "The factor of the highest channel.", between(0, 10));
  }

  void plan(Rng& rng, Program& program) const {
    const auto factor = [&](const Spread& spread) {
      const Interval range = spread.around(1);
      return static_cast<float>(rng.uniform(std::max(range.low, 0.0), range.high));
    };
    const Hsv hsv{static_cast<float>(draw(rng, hue.around(0))), factor(saturation), factor(value)};
    if (program.output().channels >= 3) {
      program.change_hsv(hsv);
    } else if (hsv.value != 1) {
      program.append(Tone{Curve::brightness, hsv.value});
    }
  }
};

STOKER_OP(HSVJitter);

}  // namespace
}  // namespace stoker
