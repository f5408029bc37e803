#include "op/arguments.h"

namespace stoker {
namespace {

struct Gamma {
  static constexpr ImageEffect kEffect = ImageEffect::recolors;

  Interval gamma;
  double gain = 1;

  void declare(Parameters& parameters) {
    parameters.doc(
        "Raises the values to a power.\n\n"
        "`out = white * gain * (in / white) ** gamma`, as in torchvision's `adjust_gamma`.");
    parameters.required("gamma", gamma, "The power, or a range; above 1 darkens.", between(0, 100));
    parameters.optional("gain", gain, "A factor applied afterwards.", between(0, 100));
  }

  bool is_random() const { return gamma.varies(); }

  void plan(Rng& rng, Program& program) const {
    program.append(Tone{.curve = Curve::gamma,
                        .amount = static_cast<float>(draw(rng, gamma)),
                        .gain = static_cast<float>(gain)});
  }
};

STOKER_OP(Gamma);

}  // namespace
}  // namespace stoker
