#include "op/arguments.h"

namespace stoker {
namespace {

struct SolarizeAdd {
  static constexpr ImageEffect kEffect = ImageEffect::recolors;

  Interval addition;
  std::optional<double> threshold;

  void declare(Parameters& parameters) {
    parameters.doc(
        "Adds to the values below a threshold.\n\n"
        "`out = clip(in + addition, 0, white) if in < threshold else in`");
    parameters.required("addition", addition, "A value or a range, on the image's scale.",
                        between(-65535, 65535));
    parameters.optional("threshold", threshold, "On the image's scale; None is half of white.",
                        between(0, 65536));
  }

  bool is_random() const { return addition.varies(); }

  void plan(Rng& rng, Program& program) const {
    program.append(Tone{Curve::solarize_add, static_cast<float>(draw(rng, addition)),
                        static_cast<float>(threshold.value_or(program.output().white / 2))});
  }
};

STOKER_OP(SolarizeAdd);

}  // namespace
}  // namespace stoker
