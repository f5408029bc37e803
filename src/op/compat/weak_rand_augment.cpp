#include "op/image/policy/augment.h"

namespace stoker {
namespace {

struct WeakRandAugment {
  static constexpr ImageEffect kEffect = ImageEffect::moves;

  enum class Change : uint8_t { jitter, cutout, invert, rotate, sharpen, solarize };

  int count = 2;
  double strength = 5;

  void declare(Parameters& parameters) {
    parameters.doc(
        "Applies a few of six changes, as the RegNetY models for TensorFlow were trained.\n\n"
        "In order, at strength `s`: colour jitter (brightness `± 0.1 s`, contrast `1 ± 0.05 s`, "
        "hue "
        "`± 0.05 s`, saturation from `a` to `5 a` with `a = 1 - 0.05 s`), a grey cutout of side "
        "`22.4 s`, invert, rotation by up to 180 degrees, sharpness `s`, and solarize at 128.");
    parameters.optional("num_augs", count, "How many different changes.", between(1, 6));
    parameters.optional("strength", strength, "How strong they are.", between(0, 10));
  }

  void jitter(Rng& rng, Program& program) const {
    const auto uniform = [&](double low, double high) {
      return static_cast<float>(rng.uniform(low, high));
    };
    const double reach = 0.05 * strength;
    program.append(Tone{Curve::add, uniform(-2 * reach, 2 * reach) * program.output().white});
    program.append(Tone{Curve::channel_contrast, uniform(1 - reach, 1 + reach)});
    program.change_hsv({uniform(-reach, reach), uniform(1 - reach, 5 * (1 - reach))});
  }

  void make(Change change, Rng& rng, Program& program) const {
    const auto apply = [&](Augment augment, double amount) {
      AugmentStyle{.default_fill = 128}.apply(augment, amount, rng, program);
    };
    switch (change) {
      case Change::jitter:
        return jitter(rng, program);
      case Change::cutout:
        return apply(Augment::cutout, 2 * std::ceil(strength * 112 / 10));
      case Change::invert:
        return apply(Augment::invert, 0);
      case Change::rotate:
        return apply(Augment::rotate, rng.uniform(0, 180));
      case Change::sharpen:
        return apply(Augment::sharpness, strength);
      case Change::solarize:
        return apply(Augment::solarize, 128);
    }
  }

  void plan(Rng& rng, Program& program) const {
    constexpr int kChanges = static_cast<int>(Change::solarize) + 1;
    for (int change = 0, wanted = count; change < kChanges; ++change) {
      if (rng.below(kChanges - change) >= wanted) continue;
      make(static_cast<Change>(change), rng, program);
      --wanted;
    }
  }
};

STOKER_OP(WeakRandAugment);

}  // namespace
}  // namespace stoker
