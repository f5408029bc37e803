#include "op/arguments.h"

namespace stoker {
namespace {

struct RandomPerspective {
  static constexpr ImageEffect kEffect = ImageEffect::moves;
  static constexpr double kProbability = 0.5;
  static constexpr int kProbabilityAt = 1;

  double distortion = 0.5;
  Warping warping;

  void declare(Parameters& parameters) {
    parameters.doc(
        "Moves each corner inwards at random, and warps the image to follow.\n\n"
        "A corner moves by `0..int(distortion_scale * (W // 2))` pixels across, and likewise down, "
        "as in torchvision.");
    parameters.optional("distortion_scale", distortion, "How far the corners may move.",
                        between(0, 1));
    warping.declare_as_torchvision(parameters);
  }

  void plan(Rng& rng, Program& program) const {
    const Size size = program.size();
    const double right = size.width - 1;
    const double bottom = size.height - 1;
    const auto inset = [&](int length) -> double {
      return rng.integer(0, static_cast<int>(distortion * std::floor(length / 2.0)));
    };
    const Point top_left{inset(size.width), inset(size.height)};
    const Point top_right{right - inset(size.width), inset(size.height)};
    const Point bottom_right{right - inset(size.width), bottom - inset(size.height)};
    const Point bottom_left{inset(size.width), bottom - inset(size.height)};
    const Matrix back =
        Matrix::scaling(right, bottom) *
        Matrix::from_unit_square(top_left, top_right, bottom_right, bottom_left).inverse();
    // Corners that fall on one line leave no image to warp.
    if (!std::isfinite(back.m[0][0] + back.m[1][1] + back.m[2][2])) return;
    // Those points are measured from the first pixel's corner, and a warp's from its centre.
    warping.warp(program, back.about({-0.5, -0.5}), size);
  }
};

STOKER_OP(RandomPerspective);

}  // namespace
}  // namespace stoker
