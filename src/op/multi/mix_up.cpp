#include "op/multi/mixing.h"

namespace stoker {
namespace {

struct MixUp : Mixing {
  void declare(Parameters& parameters) {
    parameters.doc(
        "Blends pairs of images in a batch, and their labels.\n\n"
        "`out = k * own + (1 - k) * other`, with `k` drawn from `Beta(alpha, alpha)` for each "
        "pair. "
        "Class numbers become float32 vectors.");
    parameters.optional("alpha", method.blend_alpha, "Small values keep `k` near 0 or 1.",
                        kMixingAlpha);
    Mixing::declare(parameters);
  }
};

STOKER_OP(MixUp);

}  // namespace
}  // namespace stoker
