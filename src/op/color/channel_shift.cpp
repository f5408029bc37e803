#include "op/arguments.h"

namespace stoker {
namespace {

struct ChannelShift {
  Spread intensity;

  void declare(Parameters& parameters) {
    parameters.doc(
        "Adds one random value to every channel, as Keras's `channel_shift_range` does.\n\n"
        "`out = clip(in + U(-intensity, intensity), min(in), max(in))`");
    parameters.required("intensity", intensity, "The range, on the image's scale.",
                        between(-65535, 65535));
  }

  void plan(Rng& rng, Program& program) const {
    program.append(Tone{Curve::shift, static_cast<float>(draw(rng, intensity.around(0)))});
  }
};

STOKER_OP(ChannelShift);

}  // namespace
}  // namespace stoker
