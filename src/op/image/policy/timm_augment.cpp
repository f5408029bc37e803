#include <algorithm>
#include <array>

#include "op/image/color/steps.h"
#include "op/image/policy/augment.h"
#include "op/image/policy/timm_policy.h"

namespace stoker {
namespace {

enum class InterpolationOrRandom : uint8_t { nearest, bilinear, bicubic, random };
STOKER_NAMES(InterpolationOrRandom, "nearest", "bilinear", "bicubic", "random")

// For each TimmChange that RandAugment has too, in their order.
constexpr std::array kAugmentOfChange = {
    Augment::autocontrast, Augment::equalize,   Augment::invert,      Augment::rotate,
    Augment::shear_x,      Augment::shear_y,    Augment::translate_x, Augment::translate_y,
    Augment::solarize_add, Augment::posterize,  Augment::solarize,    Augment::color,
    Augment::contrast,     Augment::brightness, Augment::sharpness,   Augment::posterize,
    Augment::solarize,     Augment::color,      Augment::contrast,    Augment::brightness,
    Augment::sharpness};
static_assert(kAugmentOfChange.size() == static_cast<size_t>(TimmChange::posterize_original));

struct TimmAugment {
  static constexpr ImageEffect kEffect = ImageEffect::moves;

  std::string text;
  InterpolationOrRandom interpolation = InterpolationOrRandom::random;
  std::optional<ChannelValues> fill;
  TimmPolicy policy;

  void declare(Parameters& parameters) {
    parameters.doc(
        "Applies the RandAugment or AutoAugment policy that a string of timm's names.\n\n"
        "The string is that of timm's `--aa`, such as 'rand-m9-mstd0.5-inc1' or 'original': see "
        "[Recipes](recipes.md#policy-strings).");
    parameters.required("policy", text, "The string.");
    parameters.optional("interpolation", interpolation,
                        "Of the warps; 'random' is bilinear or bicubic, drawn for each.");
    parameters.optional("fill", fill, "What a warp leaves behind; None is mid-grey.");
  }

  void check() { policy = TimmPolicy::parse(text); }

  // From 0 to 1, or more if the policy raises the limit.
  double draw_strength(Rng& rng, double magnitude) const {
    if (policy.has_uniform_magnitude) {
      magnitude = rng.uniform(0, magnitude);
    } else if (policy.magnitude_std > 0) {
      magnitude += policy.magnitude_std * rng.normal();
    }
    return std::clamp(magnitude, 0.0, policy.largest_magnitude) / 10;
  }

  Interpolation draw_interpolation(Rng& rng) const {
    if (interpolation != InterpolationOrRandom::random) {
      return static_cast<Interpolation>(interpolation);
    }
    return rng.chance(0.5) ? Interpolation::bilinear : Interpolation::bicubic;
  }

  void make(TimmChange change, double strength, Rng& rng, Program& program) const {
    const AugmentStyle style{draw_interpolation(rng), fill, 128};
    const double limited = std::min(strength, 1.0);
    switch (change) {
      case TimmChange::posterize_original:
        return style.apply(Augment::posterize, 4 + std::floor(4 * limited), rng, program);
      case TimmChange::desaturate:
        return style.apply(Augment::color, (1 - limited) / 2, rng, program);
      case TimmChange::gaussian_blur:
        return blur_as_pillow(program, 0.1 + 1.9 * limited);
      case TimmChange::gaussian_blur_rand:
        return blur_as_pillow(program, rng.uniform(0.1, 2 * limited));
      default: {
        const Augment augment = kAugmentOfChange[static_cast<size_t>(change)];
        const bool increasing = change >= TimmChange::posterize_increasing;
        const double sign = draw_sign(rng);
        style.apply(augment, timm_amount(augment, strength, sign, increasing, program.size()), rng,
                    program);
      }
    }
  }

  void plan(Rng& rng, Program& program) const {
    std::vector<double> weights = policy.weights;
    for (int i = 0; i < policy.draws; ++i) {
      const size_t chosen = weights.empty()
                                ? static_cast<size_t>(rng.below(std::ssize(policy.choices)))
                                : draw_weighted(rng, weights);
      if (!weights.empty()) weights[chosen] = 0;
      for (const TimmPolicy::Step& step : policy.choices[chosen]) {
        if (!rng.chance(step.probability)) continue;
        make(step.change, draw_strength(rng, step.magnitude), rng, program);
      }
    }
  }
};

STOKER_OP(TimmAugment);

}  // namespace
}  // namespace stoker
