#include "op/multi/mixing.h"

namespace stoker {
namespace {

struct CutMix {
  MixMethod method{.cut_probability = 1};
  Mixing mixing;

  void declare(Parameters& parameters) {
    parameters.doc(
        "Swaps a rectangle between pairs of images in a batch, and mixes their labels by area.\n\n"
        "Its sides are `sqrt(1 - k)` of the image's, with `k` drawn from `Beta(alpha, alpha)`, and "
        "its centre is any pixel. Class numbers become float32 vectors.");
    parameters.optional("alpha", method.cut_alpha, "Small values keep `k` near 0 or 1.",
                        kMixingAlpha);
    mixing.declare(parameters);
  }

  void bind(Binding& binding) { mixing.bind(binding); }
  void combine(BatchFields& batch) const { mixing.combine(batch, method); }
};

STOKER_OP(CutMix);

}  // namespace
}  // namespace stoker
