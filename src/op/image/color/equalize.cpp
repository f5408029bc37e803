#include "op/operation.h"

namespace stoker {
namespace {

struct Equalize {
  static constexpr ImageEffect kEffect = ImageEffect::recolors;

  static void declare(Parameters& parameters) {
    parameters.doc(
        "Flattens each channel's histogram, as Pillow does.\n\n"
        "`out = (number of lower values + step // 2) // step`, where `step` is the number of "
        "values below the highest, divided by 255. Other types are counted in 256 levels too.");
  }

  static void plan(Program& program) { program.append(Tone{Curve::equalize}); }
};

STOKER_OP(Equalize);

}  // namespace
}  // namespace stoker
