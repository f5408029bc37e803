#include "op/operation.h"

namespace stoker {
namespace {

struct AutoContrast {
  static constexpr ImageEffect kEffect = ImageEffect::recolors;

  static void declare(Parameters& parameters) {
    parameters.doc(
        "Stretches each channel to run from black to white.\n\n"
        "`out = (in - min) * white / (max - min)`. A channel of one value stays as it is.");
  }

  static void plan(Program& program) { program.append(Tone{Curve::autocontrast}); }
};

STOKER_OP(AutoContrast);

}  // namespace
}  // namespace stoker
