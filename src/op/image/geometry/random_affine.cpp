#include "op/arguments.h"
#include "op/image/geometry/affine_map.h"

namespace stoker {
namespace {

struct RandomAffine {
  static constexpr ImageEffect kEffect = ImageEffect::moves;

  Spread degrees;
  Point translate;
  Interval scale{1, 1};
  std::vector<double> shear = {0};
  Spread shear_x;
  Spread shear_y;
  Warping warping{.interpolation = Interpolation::nearest};

  void declare(Parameters& parameters) {
    parameters.doc(
        "Shears, zooms, rotates and shifts by random amounts, in one warp.\n\n"
        "It is `Affine` with each amount drawn uniformly, and the shift rounded to whole pixels, "
        "as in torchvision. One number `d` for an angle means from `-d` to `d`.");
    parameters.optional("degrees", degrees, "The rotation, clockwise.", between(-360, 360));
    parameters.optional("translate", translate,
                        "The largest shift, as shares of the width and the height.", between(0, 1));
    parameters.optional("scale", scale, "The zoom; above 1 enlarges.", between(0.001, 1000));
    parameters.optional("shear", shear,
                        "Degrees along the rows, or two ranges: along the rows and the columns.",
                        between(-89, 89));
    warping.declare_as_torchvision(parameters);
    parameters.optional("shear_y", shear_y, "Degrees along the columns alone.", between(-89, 89));
  }

  void check() {
    if (shear.size() == 4 && !shear_y.around(0).varies()) {
      shear_y = {{shear[2], shear[3]}, false};
      shear.resize(2);
    }
    if (!Argument<Spread>::parse(Argument<std::vector<double>>::dump(shear), shear_x) ||
        shear_y.interval.low > shear_y.interval.high) {
      fail(ErrorKind::argument,
           "RandomAffine: shear must be a number that is not negative, (low, high), or without "
           "shear_y (low x, high x, low y, high y).");
    }
  }

  void plan(Rng& rng, Program& program) const {
    const Size size = program.size();
    const auto shift = [&](double most) { return std::nearbyint(rng.uniform(-most, most)); };
    const AffineParts parts{draw(rng, degrees.around(0)),
                            {shift(translate.x * size.width), shift(translate.y * size.height)},
                            draw(rng, scale),
                            {draw(rng, shear_x.around(0)), draw(rng, shear_y.around(0))}};
    warping.warp(program, parts.to_source(size), size);
  }
};

STOKER_OP(RandomAffine);

}  // namespace
}  // namespace stoker
