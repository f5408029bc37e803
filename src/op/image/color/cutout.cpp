#include "op/arguments.h"

namespace stoker {
namespace {

struct Cutout {
  static constexpr ImageEffect kEffect = ImageEffect::edits;

  Size size;
  ChannelValues fill;
  int holes = 1;

  void declare(Parameters& parameters) {
    parameters.doc(
        "Covers a rectangle of fixed size.\n\n"
        "Its centre is any pixel, so near an edge less is covered.");
    parameters.required("size", size, "The rectangle's (height, width).", kSide);
    parameters.optional("fill", fill, "Its value, on the image's scale.");
    parameters.optional("holes", holes, "How many rectangles.", between(1, 1000));
  }

  void plan(Rng& rng, Program& program) const {
    const PerChannel color = fill.for_image(program, "Cutout: fill");
    for (int i = 0; i < holes; ++i) program.fill(draw_centre(rng, size, program.size()), color);
  }
};

STOKER_OP(Cutout);

}  // namespace
}  // namespace stoker
