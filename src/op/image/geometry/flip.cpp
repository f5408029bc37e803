#include "op/operation.h"

namespace stoker {
namespace {

struct HorizontalFlip {
  static constexpr ImageEffect kEffect = ImageEffect::moves;
  static constexpr double kProbability = 0.5;

  static void declare(Parameters& parameters) {
    parameters.doc("Swaps left and right.\n\n`out[y, x] = in[y, W - 1 - x]`");
  }

  static void plan(Program& program) { program.orient({.flip_x = true}); }
};

struct VerticalFlip {
  static constexpr ImageEffect kEffect = ImageEffect::moves;
  static constexpr double kProbability = 0.5;

  static void declare(Parameters& parameters) {
    parameters.doc("Swaps top and bottom.\n\n`out[y, x] = in[H - 1 - y, x]`");
  }

  static void plan(Program& program) { program.orient({.flip_y = true}); }
};

STOKER_OP(HorizontalFlip);
STOKER_OP(VerticalFlip);

}  // namespace
}  // namespace stoker
