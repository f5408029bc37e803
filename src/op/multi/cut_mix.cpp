#include "op/multi/mixing.h"

namespace stoker {
namespace {

struct CutMix : Mixing {
  CutMix() { method = {.cut_probability = 1}; }

  void declare(Parameters& parameters) {
    parameters.doc(
        "Swaps a rectangle between pairs of images in a batch, and mixes their labels by area.\n\n"
        "Its sides are `sqrt(1 - k)` of the image's, with `k` drawn from `Beta(alpha, alpha)`, and "
        "its centre is any pixel. Class numbers become float32 vectors.");
    parameters.optional("alpha", method.cut_alpha, "Small values keep `k` near 0 or 1.",
                        kMixingAlpha);
    Mixing::declare(parameters);
  }
};

STOKER_OP(CutMix);

}  // namespace
}  // namespace stoker
