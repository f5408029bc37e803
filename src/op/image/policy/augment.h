// The changes that augmentation policies choose from, and how strong each library makes them.
#pragma once

#include "base/text.h"
#include "op/arguments.h"

namespace stoker {

// torchvision's fourteen come first.
enum class Augment : uint8_t {
  identity,
  shear_x,
  shear_y,
  translate_x,
  translate_y,
  rotate,
  brightness,
  color,
  contrast,
  sharpness,
  posterize,
  solarize,
  autocontrast,
  equalize,
  invert,
  solarize_add,
  cutout,
};
STOKER_NAMES(Augment, "Identity", "ShearX", "ShearY", "TranslateX", "TranslateY", "Rotate",
             "Brightness", "Color", "Contrast", "Sharpness", "Posterize", "Solarize",
             "AutoContrast", "Equalize", "Invert", "SolarizeAdd", "Cutout")

inline Augment draw_between(Rng& rng, Augment first, Augment last) {
  return static_cast<Augment>(rng.integer(static_cast<int>(first), static_cast<int>(last)));
}

// How a policy warps, and what it leaves where the image was.
struct AugmentStyle {
  Interpolation interpolation = Interpolation::nearest;
  std::optional<ChannelValues> fill;  // on the image's scale
  float default_fill = 0;             // in 8-bit levels
  double pivot = -0.5;                // of a shear: the first pixel's corner, or 0 for its centre

  // The arguments `interpolation` and `fill`.
  void declare(Parameters& parameters);

  // `amount` is a slope, pixels, degrees anticlockwise, a factor, bits, or 8-bit levels.
  void apply(Augment augment, double amount, Rng& rng, Program& program) const;
};

// Draws a number in proportion to its weight. The weights must not all be 0.
size_t draw_weighted(Rng& rng, std::span<const double> weights);

// The amounts at full strength, in torchvision's policies.
struct AugmentLimits {
  double shear = 0.3;
  double shift_share = 150.0 / 331;
  double shift_pixels = 0;
  double degrees = 30;
  double factor = 0.9;
  double bits_lost = 4;

  // For `level` out of `top`, and a sign of 1 or -1.
  double amount(Augment augment, double level, double top, double sign, Size size) const;
};

// The amounts of the TensorFlow model garden and of timm, where `m` is 1 at full strength.
double garden_amount(Augment augment, double m, double sign);
double timm_amount(Augment augment, double m, double sign, bool increasing, Size size);

inline double draw_sign(Rng& rng) { return rng.chance(0.5) ? 1 : -1; }

}  // namespace stoker
