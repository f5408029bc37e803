#include "op/image/policy/augment.h"

namespace stoker {
namespace {

struct TrivialAugment {
  static constexpr ImageEffect kEffect = ImageEffect::moves;
  static constexpr AugmentLimits kWide{.shear = 0.99,
                                       .shift_share = 0,
                                       .shift_pixels = 32,
                                       .degrees = 135,
                                       .factor = 0.99,
                                       .bits_lost = 6};

  int bins = 31;
  AugmentStyle style;

  void declare(Parameters& parameters) {
    parameters.doc(
        "Applies one random change at a random strength: torchvision's TrivialAugmentWide.\n\n"
        "The changes are those of RandAugment's torchvision dialect. At full strength they shear "
        "by 0.99, shift by 32 pixels, rotate by 135 degrees, blend by `1 ± 0.99` or keep 2 bits.");
    parameters.optional("num_magnitude_bins", bins,
                        "How many strengths there are, from none to full.", between(2, 1000));
    style.declare(parameters);
  }

  void plan(Rng& rng, Program& program) const {
    const Augment augment = draw_between(rng, Augment::identity, Augment::equalize);
    const int level = rng.integer(0, bins - 1);
    style.apply(augment, kWide.amount(augment, level, bins - 1, draw_sign(rng), program.size()),
                rng, program);
  }
};

STOKER_OP(TrivialAugment);

}  // namespace
}  // namespace stoker
