#include "op/arguments.h"

namespace stoker {
namespace {

struct Sharpness {
  static constexpr ImageEffect kEffect = ImageEffect::recolors;

  Interval factor;

  void declare(Parameters& parameters) {
    parameters.doc(
        "Sharpens or softens, as Pillow's ImageEnhance does.\n\n"
        "`out = smooth + factor * (in - smooth)`, where `smooth` weighs a pixel 5/13 and each of "
        "its eight neighbours 1/13. The outermost pixels stay.");
    parameters.required("factor", factor, "A value or a range; 1 changes nothing.",
                        between(0, kMaxBlendFactor));
  }

  bool is_random() const { return factor.varies(); }

  void plan(Rng& rng, Program& program) const {
    program.append(Sharpen{static_cast<float>(draw(rng, factor))});
  }
};

STOKER_OP(Sharpness);

}  // namespace
}  // namespace stoker
