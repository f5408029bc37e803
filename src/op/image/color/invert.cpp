#include "op/operation.h"

namespace stoker {
namespace {

struct Invert {
  static constexpr ImageEffect kEffect = ImageEffect::recolors;

  static void declare(Parameters& parameters) {
    parameters.doc("Gives the negative.\n\n`out = white - in`");
  }

  static void plan(Program& program) { program.append(Tone{Curve::invert}); }
};

STOKER_OP(Invert);

}  // namespace
}  // namespace stoker
