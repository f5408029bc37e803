#pragma once

#include "op/arguments.h"

namespace stoker {

// Changes brightness, contrast, saturation and hue in a random order, as torchvision does.
struct Jitter {
  Interval brightness;
  Interval contrast;
  Interval saturation;
  Interval hue;

  void plan(Rng& rng, Program& program) const;
};

// Blurs with a kernel of this size, which is odd, or else with one that reaches four sigmas.
void gaussian_blur(Program& program, double sigma, std::optional<Size> kernel);

// Takes a grey image, or 8-bit RGB, of which it changes the lightness.
void equalize_locally(Program& program, const Clahe& clahe);

}  // namespace stoker
