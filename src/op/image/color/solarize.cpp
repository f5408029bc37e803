#include "op/arguments.h"

namespace stoker {
namespace {

struct Solarize {
  static constexpr ImageEffect kEffect = ImageEffect::recolors;

  std::optional<Interval> threshold;

  void declare(Parameters& parameters) {
    parameters.doc(
        "Inverts the values from a threshold up.\n\n"
        "`out = in if in < threshold else white - in`");
    parameters.optional("threshold", threshold,
                        "A value or a range, on the image's scale; None is half of white.",
                        between(0, 65536));
  }

  bool is_random() const { return threshold && threshold->varies(); }

  void plan(Rng& rng, Program& program) const {
    const double from = threshold ? draw(rng, *threshold) : program.output().white / 2;
    program.append(Tone{.curve = Curve::solarize, .threshold = static_cast<float>(from)});
  }
};

STOKER_OP(Solarize);

}  // namespace
}  // namespace stoker
