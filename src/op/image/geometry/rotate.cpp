#include "op/arguments.h"

namespace stoker {
namespace {

struct Rotate {
  Spread degrees;
  Warping warping;
  bool expand = false;

  void declare(Parameters& parameters) {
    parameters.doc(
        "Rotates about the centre by a random angle.\n\n"
        "The angle is `U(-degrees, degrees)` or `U(low, high)`, anticlockwise as in Pillow. For "
        "exactly 30 degrees, write `(30, 30)`.");
    parameters.required("degrees", degrees, "The range of the angle.", between(-360, 360));
    warping.declare(parameters);
    parameters.optional("expand", expand, "Enlarge the result to hold all of the image.");
  }

  // Whole pixels are added on each side, until they hold `reach` around the centre.
  static int enclosing(int length, double reach) {
    return length + 2 * static_cast<int>(std::ceil((reach - length) / 2));
  }

  void infer(const ImageForm& input, ImageForm& output) const {
    if (!expand) output.size = input.size;
  }

  bool is_random() const { return degrees.around(0).varies(); }

  void plan(Rng& rng, Program& program) const {
    const double angle = draw(rng, degrees.around(0));
    const Matrix turn = Matrix::rotation(angle);
    const Size image = program.size();
    Size size = image;
    if (expand) {
      const double cosine = std::fabs(turn.m[0][0]);
      const double sine = std::fabs(turn.m[1][0]);
      size = cosine == 0
                 ? Size{image.height, image.width}
                 : Size{enclosing(image.width, cosine * image.width + sine * image.height),
                        enclosing(image.height, sine * image.width + cosine * image.height)};
    }
    const Point from = centre_of(size);
    const Point to = centre_of(image);
    warping.warp(program,
                 Matrix::translation(to.x, to.y) * turn * Matrix::translation(-from.x, -from.y),
                 size);
  }
};

STOKER_OP(Rotate);

}  // namespace
}  // namespace stoker
