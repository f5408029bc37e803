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

// Pillow's Gaussian blur applies a box of this radius several times along each axis.
inline constexpr int kPillowBoxPasses = 3;
float pillow_box_radius(float sigma);

// Pillow's Gaussian blur. Images that are not 8-bit get the true Gaussian, which it approximates.
void blur_as_pillow(Program& program, double sigma);

// Takes a grey image, or 8-bit RGB, of which it changes the lightness.
void equalize_locally(Program& program, const Clahe& clahe);

}  // namespace stoker
