#include "op/image/color/steps.h"

#include <algorithm>
#include <array>

namespace stoker {

void Jitter::plan(Rng& rng, Program& program) const {
  const auto factor = [&](Interval range) {
    return static_cast<float>(rng.uniform(std::max(range.low, 0.0), range.high));
  };
  const auto blend_by = [&](Curve curve, Interval range) {
    if (const float amount = factor(range); amount != 1) program.append(Tone{curve, amount});
  };
  std::array order = {0, 1, 2, 3};
  draw_to_front(rng, order, order.size());
  for (const int change : order) {
    if (change == 0) blend_by(Curve::brightness, brightness);
    if (change == 1) blend_by(Curve::contrast, contrast);
    if (change == 2) program.saturate(factor(saturation));
    if (change == 3) program.change_hsv({static_cast<float>(draw(rng, hue))});
  }
}

void gaussian_blur(Program& program, double sigma, std::optional<Size> kernel) {
  // Further out than this the weights are too small to change a float.
  const auto limit = static_cast<int>(std::ceil((kernel ? 6 : 4) * sigma));
  const Size radius =
      kernel ? Size{std::min(kernel->width / 2, limit), std::min(kernel->height / 2, limit)}
             : Size{limit, limit};
  program.append(Blur{radius, static_cast<float>(sigma)});
}

void equalize_locally(Program& program, const Clahe& clahe) {
  const bool has_color = program.output().channels == 3;
  if (has_color) program.append(ChangeColorSpace::of(ChangeColorSpace::Space::lab, false));
  program.append(clahe);
  if (has_color) program.append(ChangeColorSpace::of(ChangeColorSpace::Space::lab, true));
}

}  // namespace stoker
