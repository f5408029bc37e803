#include "op/arguments.h"

namespace stoker {
namespace {

struct QuarterTurns {
  std::vector<int> turns = {0, 1, 2, 3};

  void declare(Parameters& parameters) {
    parameters.doc(
        "Turns anticlockwise by a multiple of 90 degrees.\n\n"
        "`out = numpy.rot90(in, k)`, with `k` drawn from those given. An odd `k` swaps the height "
        "and the width.");
    parameters.optional("k", turns, "The number of turns, or a list to choose from.",
                        between(-4, 4));
  }

  void check() const {
    if (turns.empty()) fail(ErrorKind::argument, "QuarterTurns: k must hold at least one number.");
  }

  bool is_random() const { return turns.size() > 1; }

  void plan(Rng& rng, Program& program) const {
    const int k = modulo(draw_item(rng, turns), 4);
    program.orient({.flip_x = k == 1 || k == 2, .flip_y = k >= 2, .transpose = k % 2 == 1});
  }
};

STOKER_OP(QuarterTurns);

}  // namespace
}  // namespace stoker
