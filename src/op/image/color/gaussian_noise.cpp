#include "op/arguments.h"

namespace stoker {
namespace {

struct GaussianNoise {
  static constexpr ImageEffect kEffect = ImageEffect::edits;

  double mean = 0;
  Interval sigma{0.1, 0.1};
  bool clip = true;

  void declare(Parameters& parameters) {
    parameters.doc(
        "Adds independent normal noise to every value.\n\n"
        "`out = in + white * N(mean, sigma)`. After `Normalize`, white counts as 1 and nothing is "
        "clipped.");
    parameters.optional("mean", mean, "As a share of white.", between(-1000, 1000));
    parameters.optional("sigma", sigma, "A value or a range, as a share of white.",
                        between(0, 1000));
    parameters.optional("clip", clip, "Keep floats from 0 to white; integers always are.");
  }

  void plan(Rng& rng, Program& program) const {
    const float white = program.output().white;
    const double unit = white > 0 ? white : 1;
    program.append(Paint{.area = Rect::whole(program.size()),
                         .value = PerChannel::all(static_cast<float>(unit * mean)),
                         .sigma = static_cast<float>(unit * draw(rng, sigma)),
                         .key = static_cast<uint32_t>(rng.bits()),
                         .adds = true,
                         .clamps = clip && white > 0});
  }
};

STOKER_OP(GaussianNoise);

}  // namespace
}  // namespace stoker
