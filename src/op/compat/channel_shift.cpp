#include "op/arguments.h"

namespace stoker {
namespace {

struct ChannelShift {
  static constexpr ImageEffect kEffect = ImageEffect::edits;

  Spread intensity;

  void declare(Parameters& parameters) {
    parameters.doc(
        "Adds one random value to every channel, as Keras's `channel_shift_range` does.\n\n"
        "`out = clip(in + U(-intensity, intensity), min(in), max(in))`");
    parameters.required("intensity", intensity, "The range, on the image's scale.",
                        between(-65535, 65535));
  }

  bool is_random() const { return intensity.around(0).varies(); }

  void plan(Rng& rng, Program& program) const {
    program.append(Tone{Curve::shift, static_cast<float>(draw(rng, intensity.around(0)))});
  }
};

STOKER_OP(ChannelShift);

}  // namespace
}  // namespace stoker
