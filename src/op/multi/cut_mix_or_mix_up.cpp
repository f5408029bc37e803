#include "op/multi/mixing.h"

namespace stoker {
namespace {

struct CutMixOrMixUp : Mixing {
  CutMixOrMixUp() { method = {.blend_alpha = 0.8, .cut_probability = 0.5}; }

  void declare(Parameters& parameters) {
    parameters.doc(
        "Gives each pair of images either `CutMix` or `MixUp`, as timm's `Mixup` does.\n\n"
        "The defaults are those of DeiT's recipe.");
    parameters.optional("cutmix_alpha", method.cut_alpha, "CutMix's `alpha`.", kMixingAlpha);
    parameters.optional("mixup_alpha", method.blend_alpha, "MixUp's `alpha`.", kMixingAlpha);
    parameters.optional("switch_prob", method.cut_probability, "The chance of CutMix.",
                        between(0, 1));
    Mixing::declare(parameters);
  }
};

STOKER_OP(CutMixOrMixUp);

}  // namespace
}  // namespace stoker
