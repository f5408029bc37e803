#include <array>

#include "op/image/policy/augment.h"

namespace stoker {
namespace {

enum class LearnedPolicy : uint8_t { imagenet, cifar10, svhn };
STOKER_NAMES(LearnedPolicy, "imagenet", "cifar10", "svhn")

struct LearnedChange {
  Augment augment;
  double probability;
  int level;  // from 0 to 9
};

// The policies of Cubuk and others, "AutoAugment", 2019, with the values that torchvision uses.
struct LearnedPolicies {
  using enum Augment;
  struct Pair {
    LearnedChange first;
    LearnedChange second;
  };
  using Policy = std::array<Pair, 25>;

  static constexpr Policy kImageNet = {{
      {{posterize, 0.4, 8}, {rotate, 0.6, 9}},  {{solarize, 0.6, 5}, {autocontrast, 0.6, 0}},
      {{equalize, 0.8, 0}, {equalize, 0.6, 0}}, {{posterize, 0.6, 7}, {posterize, 0.6, 6}},
      {{equalize, 0.4, 0}, {solarize, 0.2, 4}}, {{equalize, 0.4, 0}, {rotate, 0.8, 8}},
      {{solarize, 0.6, 3}, {equalize, 0.6, 0}}, {{posterize, 0.8, 5}, {equalize, 1, 0}},
      {{rotate, 0.2, 3}, {solarize, 0.6, 8}},   {{equalize, 0.6, 0}, {posterize, 0.4, 6}},
      {{rotate, 0.8, 8}, {color, 0.4, 0}},      {{rotate, 0.4, 9}, {equalize, 0.6, 0}},
      {{equalize, 0, 0}, {equalize, 0.8, 0}},   {{invert, 0.6, 0}, {equalize, 1, 0}},
      {{color, 0.6, 4}, {contrast, 1, 8}},      {{rotate, 0.8, 8}, {color, 1, 2}},
      {{color, 0.8, 8}, {solarize, 0.8, 7}},    {{sharpness, 0.4, 7}, {invert, 0.6, 0}},
      {{shear_x, 0.6, 5}, {equalize, 1, 0}},    {{color, 0.4, 0}, {equalize, 0.6, 0}},
      {{equalize, 0.4, 0}, {solarize, 0.2, 4}}, {{solarize, 0.6, 5}, {autocontrast, 0.6, 0}},
      {{invert, 0.6, 0}, {equalize, 1, 0}},     {{color, 0.6, 4}, {contrast, 1, 8}},
      {{equalize, 0.8, 0}, {equalize, 0.6, 0}},
  }};

  static constexpr Policy kCifar10 = {{
      {{invert, 0.1, 0}, {contrast, 0.2, 6}},
      {{rotate, 0.7, 2}, {translate_x, 0.3, 9}},
      {{sharpness, 0.8, 1}, {sharpness, 0.9, 3}},
      {{shear_y, 0.5, 8}, {translate_y, 0.7, 9}},
      {{autocontrast, 0.5, 0}, {equalize, 0.9, 0}},
      {{shear_y, 0.2, 7}, {posterize, 0.3, 7}},
      {{color, 0.4, 3}, {brightness, 0.6, 7}},
      {{sharpness, 0.3, 9}, {brightness, 0.7, 9}},
      {{equalize, 0.6, 0}, {equalize, 0.5, 0}},
      {{contrast, 0.6, 7}, {sharpness, 0.6, 5}},
      {{color, 0.7, 7}, {translate_x, 0.5, 8}},
      {{equalize, 0.3, 0}, {autocontrast, 0.4, 0}},
      {{translate_y, 0.4, 3}, {sharpness, 0.2, 6}},
      {{brightness, 0.9, 6}, {color, 0.2, 8}},
      {{solarize, 0.5, 2}, {invert, 0, 0}},
      {{equalize, 0.2, 0}, {autocontrast, 0.6, 0}},
      {{equalize, 0.2, 0}, {equalize, 0.6, 0}},
      {{color, 0.9, 9}, {equalize, 0.6, 0}},
      {{autocontrast, 0.8, 0}, {solarize, 0.2, 8}},
      {{brightness, 0.1, 3}, {color, 0.7, 0}},
      {{solarize, 0.4, 5}, {autocontrast, 0.9, 0}},
      {{translate_y, 0.9, 9}, {translate_y, 0.7, 9}},
      {{autocontrast, 0.9, 0}, {solarize, 0.8, 3}},
      {{equalize, 0.8, 0}, {invert, 0.1, 0}},
      {{translate_y, 0.7, 9}, {autocontrast, 0.9, 0}},
  }};

  static constexpr Policy kSvhn = {{
      {{shear_x, 0.9, 4}, {invert, 0.2, 0}},       {{shear_y, 0.9, 8}, {invert, 0.7, 0}},
      {{equalize, 0.6, 0}, {solarize, 0.6, 6}},    {{invert, 0.9, 0}, {equalize, 0.6, 0}},
      {{equalize, 0.6, 0}, {rotate, 0.9, 3}},      {{shear_x, 0.9, 4}, {autocontrast, 0.8, 0}},
      {{shear_y, 0.9, 8}, {invert, 0.4, 0}},       {{shear_y, 0.9, 5}, {solarize, 0.2, 6}},
      {{invert, 0.9, 0}, {autocontrast, 0.8, 0}},  {{equalize, 0.6, 0}, {rotate, 0.9, 3}},
      {{shear_x, 0.9, 4}, {solarize, 0.3, 3}},     {{shear_y, 0.8, 8}, {invert, 0.7, 0}},
      {{equalize, 0.9, 0}, {translate_y, 0.6, 6}}, {{invert, 0.9, 0}, {equalize, 0.6, 0}},
      {{contrast, 0.3, 3}, {rotate, 0.8, 4}},      {{invert, 0.8, 0}, {translate_y, 0, 2}},
      {{shear_y, 0.7, 6}, {solarize, 0.4, 8}},     {{invert, 0.6, 0}, {rotate, 0.8, 4}},
      {{shear_y, 0.3, 7}, {translate_x, 0.9, 3}},  {{shear_x, 0.1, 6}, {invert, 0.6, 0}},
      {{solarize, 0.7, 2}, {translate_y, 0.6, 7}}, {{shear_y, 0.8, 4}, {invert, 0.8, 0}},
      {{shear_x, 0.7, 9}, {translate_y, 0.8, 3}},  {{shear_y, 0.8, 5}, {autocontrast, 0.7, 0}},
      {{shear_x, 0.7, 2}, {invert, 0.1, 0}},
  }};

  static constexpr std::array kAll = {&kImageNet, &kCifar10, &kSvhn};
};

struct AutoAugment {
  static constexpr ImageEffect kEffect = ImageEffect::moves;

  LearnedPolicy policy = LearnedPolicy::imagenet;
  AugmentStyle style;

  void declare(Parameters& parameters) {
    parameters.doc(
        "Applies one of 25 learned pairs of changes, as torchvision does.\n\n"
        "Each change of the pair has its own chance and its own level from 0 to 9, where 9 is "
        "magnitude 30 of RandAugment's torchvision dialect.");
    parameters.optional("policy", policy, "The data set that the pairs were learned on.");
    style.declare(parameters);
  }

  void plan(Rng& rng, Program& program) const {
    const auto& pair = draw_item(rng, *LearnedPolicies::kAll[static_cast<size_t>(policy)]);
    for (const LearnedChange& change : {pair.first, pair.second}) {
      if (!rng.chance(change.probability)) continue;
      const double amount =
          AugmentLimits{}.amount(change.augment, change.level, 9, draw_sign(rng), program.size());
      style.apply(change.augment, amount, rng, program);
    }
  }
};

STOKER_OP(AutoAugment);

}  // namespace
}  // namespace stoker
