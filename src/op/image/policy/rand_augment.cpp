#include <algorithm>
#include <array>

#include "base/text.h"
#include "op/image/policy/augment.h"
#include "stoker/warning.h"

namespace stoker {
namespace {

enum class AugmentDialect : uint8_t { tensorflow, timm, torchvision };
STOKER_NAMES(AugmentDialect, "tensorflow", "timm", "torchvision")

struct RandAugment {
  static constexpr ImageEffect kEffect = ImageEffect::moves;

  int count = 2;
  std::optional<double> magnitude;
  std::optional<AugmentDialect> dialect;
  std::optional<std::vector<Augment>> ops;
  double magnitude_std = 0;
  bool increasing = false;
  std::optional<double> op_probability;
  std::optional<Interpolation> interpolation;
  std::optional<ChannelValues> fill;

  void declare(Parameters& parameters) {
    parameters.doc(
        "Applies `n` changes drawn from a list, with replacement, all at one magnitude.\n\n"
        "The three dialects differ in their list, in what a magnitude means and in their warps: "
        "see [Augmentation](augmentation.md#randaugment).");
    parameters.optional("n", count, "How many changes.", between(0, 100));
    parameters.optional(
        "magnitude", magnitude,
        "For torchvision from 0 to 30, and None is 9. For the others from 0 to 10, and None is 10.",
        between(0, 30));
    parameters.optional("dialect", dialect,
                        "The library to follow, which sets the magnitude's scale. None is "
                        "torchvision, with a warning if the magnitude fits the other scale too.");
    parameters.optional("ops", ops, "The changes to draw from; None is the dialect's list.");
    parameters.optional("magnitude_std", magnitude_std,
                        "Normal noise on each change's magnitude: timm's `mstd`.", between(0, 30));
    parameters.optional("increasing", increasing,
                        "timm's `inc1`: every change grows with the magnitude.");
    parameters.optional("op_probability", op_probability,
                        "The chance that a drawn change is made; None is 1, or 0.5 for timm.",
                        between(0, 1));
    parameters.optional(
        "interpolation", interpolation,
        "Of the warps; None is nearest, or for timm bilinear or bicubic at random.");
    parameters.optional(
        "fill", fill, "What a warp or cutout leaves; None is mid-grey, or black for torchvision.");
  }

  bool is(AugmentDialect other) const { return dialect == other; }
  double top() const { return is(AugmentDialect::torchvision) ? 30 : 10; }

  void check() {
    if (!dialect && magnitude.value_or(0) <= 10 && !increasing) {
      warn(fmt::format(
          "RandAugment follows torchvision, so its magnitude is {:g} out of 30. Say so with "
          "dialect='torchvision', or pass dialect='tensorflow' or 'timm' for a scale of 10.",
          magnitude.value_or(9)));
    }
    if (!dialect) dialect = AugmentDialect::torchvision;
    if (magnitude > top()) {
      fail(ErrorKind::argument,
           "RandAugment: magnitude must be from 0 to 10 in the {} dialect; got {}. Magnitudes up "
           "to 30 belong to dialect='torchvision'.",
           name_of(*dialect), *magnitude);
    }
    if (increasing && !is(AugmentDialect::timm)) {
      fail(ErrorKind::argument, "RandAugment: increasing needs dialect='timm'.");
    }
    if (ops && ops->empty())
      fail(ErrorKind::argument, "RandAugment: ops must name at least one change.");
  }

  Augment draw_augment(Rng& rng) const {
    if (ops) return draw_item(rng, *ops);
    const Augment first = is(AugmentDialect::timm) ? Augment::shear_x : Augment::identity;
    constexpr std::array kLast = {Augment::cutout, Augment::solarize_add, Augment::equalize};
    return draw_between(rng, first, kLast[static_cast<size_t>(*dialect)]);
  }

  double draw_amount(Rng& rng, Augment augment, Size size) const {
    double level = magnitude.value_or(is(AugmentDialect::torchvision) ? 9 : 10);
    if (magnitude_std > 0) level = std::clamp(level + magnitude_std * rng.normal(), 0.0, top());
    const double sign = draw_sign(rng);
    if (is(AugmentDialect::timm))
      return timm_amount(augment, level / top(), sign, increasing, size);
    if (is(AugmentDialect::torchvision) && augment <= Augment::equalize) {
      return AugmentLimits{}.amount(augment, level, top(), sign, size);
    }
    return garden_amount(augment, level / top(), sign);
  }

  void plan(Rng& rng, Program& program) const {
    const bool timm = is(AugmentDialect::timm);
    AugmentStyle style{.fill = fill,
                       .default_fill = is(AugmentDialect::torchvision) ? 0.0F : 128.0F,
                       .pivot = is(AugmentDialect::tensorflow) ? 0 : -0.5};
    for (int i = 0; i < count; ++i) {
      const Augment augment = draw_augment(rng);
      if (!rng.chance(op_probability.value_or(timm ? 0.5 : 1))) continue;
      const Interpolation smooth =
          rng.chance(0.5) ? Interpolation::bilinear : Interpolation::bicubic;
      style.interpolation = interpolation.value_or(timm ? smooth : Interpolation::nearest);
      style.apply(augment, draw_amount(rng, augment, program.size()), rng, program);
    }
  }
};

STOKER_OP(RandAugment);

}  // namespace
}  // namespace stoker
