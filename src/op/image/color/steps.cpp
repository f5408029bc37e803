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

// The box whose repeated mean has a Gaussian's variance (Gwosdek and others, 2011). The precision
// of each step is Pillow's.
float pillow_box_radius(float sigma) {
  const float variance = sigma * sigma / kPillowBoxPasses;
  const auto length = static_cast<float>(std::sqrt(12.0 * variance + 1));
  const auto whole = static_cast<float>(std::floor((length - 1.0) / 2));
  // `volatile` keeps the compiler from using a fused multiply-add, which would round differently.
  const volatile float tripled = 3 * variance;
  const float share = (2 * whole + 1) * (whole * (whole + 1) - tripled);
  return whole + share / (6 * (variance - (whole + 1) * (whole + 1)));
}

void blur_as_pillow(Program& program, double sigma) {
  if (program.output().dtype != DType::uint8) {
    return gaussian_blur(program, std::max(sigma, 0.01), std::nullopt);
  }
  const float radius = pillow_box_radius(static_cast<float>(sigma));
  for (const bool is_vertical : {false, true}) {
    for (int pass = 0; pass < kPillowBoxPasses; ++pass)
      program.append(BoxBlur::of(radius, is_vertical));
  }
}

void equalize_locally(Program& program, const Clahe& clahe) {
  const bool has_color = program.output().channels == 3;
  if (has_color) program.append(ChangeColorSpace::of(ChangeColorSpace::Space::lab, false));
  program.append(clahe);
  if (has_color) program.append(ChangeColorSpace::of(ChangeColorSpace::Space::lab, true));
}

}  // namespace stoker
