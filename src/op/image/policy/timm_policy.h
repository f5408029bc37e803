// timm's augmentation policies, as strings such as "rand-m9-mstd0.5-inc1" name them.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace stoker {

// timm's name for each is the same in camel case; the shifts are its TranslateXRel and YRel.
enum class TimmChange : uint8_t {
  auto_contrast,
  equalize,
  invert,
  rotate,
  shear_x,
  shear_y,
  shift_x,
  shift_y,
  solarize_add,

  posterize,
  solarize,
  color,
  contrast,
  brightness,
  sharpness,

  posterize_increasing,
  solarize_increasing,
  color_increasing,
  contrast_increasing,
  brightness_increasing,
  sharpness_increasing,

  posterize_original,
  desaturate,
  gaussian_blur,
  gaussian_blur_rand,
};

struct TimmPolicy {
  struct Step {
    TimmChange change;
    double probability;
    double magnitude;  // out of 10
  };

  // RandAugment draws `draws` choices of one step each, and AutoAugment one choice of two steps.
  std::vector<std::vector<Step>> choices;
  int draws = 1;

  // If there are weights, no choice is drawn twice.
  std::vector<double> weights = {};

  double magnitude_std = 0;
  bool has_uniform_magnitude = false;  // from 0 to the step's, in place of normal noise
  double largest_magnitude = 10;

  // Throws an argument error that says which part of the string is wrong.
  static TimmPolicy parse(std::string_view text);
};

}  // namespace stoker
