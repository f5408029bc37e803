#include "op/operation.h"

namespace stoker {
namespace {

struct Posterize {
  static constexpr ImageEffect kEffect = ImageEffect::recolors;

  int bits = 0;

  void declare(Parameters& parameters) {
    parameters.doc(
        "Keeps only the highest bits of each value.\n\n"
        "`out = in & ~(2 ** (8 - bits) - 1)`, and for other types the same `2 ** bits` levels.");
    parameters.required("bits", bits, "How many to keep.", between(0, 8));
  }

  void plan(Program& program) const {
    program.append(Tone{Curve::posterize, static_cast<float>(bits)});
  }
};

STOKER_OP(Posterize);

}  // namespace
}  // namespace stoker
