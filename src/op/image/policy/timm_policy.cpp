#include "op/image/policy/timm_policy.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>

#include "base/elements.h"
#include "base/fail.h"
#include "base/lists.h"
#include "stoker/value.h"

namespace stoker {
namespace {

using TimmChoices = std::vector<std::vector<TimmPolicy::Step>>;
using WeightedChanges = std::vector<std::pair<TimmChange, double>>;

// The policy that EfficientNet was trained with.
TimmChoices efficientnet_pairs() {
  using enum TimmChange;
  return {
      {{equalize, 0.8, 0}, {shear_y, 0.8, 4}},
      {{color, 0.4, 9}, {equalize, 0.6, 0}},
      {{color, 0.4, 1}, {rotate, 0.6, 8}},
      {{solarize, 0.8, 3}, {equalize, 0.4, 0}},
      {{solarize, 0.4, 2}, {solarize, 0.6, 2}},
      {{color, 0.2, 0}, {equalize, 0.8, 0}},
      {{equalize, 0.4, 0}, {solarize_add, 0.8, 3}},
      {{shear_x, 0.2, 9}, {rotate, 0.6, 8}},
      {{color, 0.6, 1}, {equalize, 1, 0}},
      {{invert, 0.4, 0}, {rotate, 0.6, 0}},
      {{equalize, 1, 0}, {shear_y, 0.6, 3}},
      {{color, 0.4, 7}, {equalize, 0.6, 0}},
      {{posterize, 0.4, 6}, {auto_contrast, 0.4, 0}},
      {{solarize, 0.6, 8}, {color, 0.6, 9}},
      {{solarize, 0.2, 4}, {rotate, 0.8, 9}},
      {{rotate, 1, 7}, {shift_y, 0.8, 9}},
      {{shear_x, 0, 0}, {solarize, 0.8, 4}},
      {{shear_y, 0.8, 0}, {color, 0.6, 4}},
      {{color, 1, 0}, {rotate, 0.6, 2}},
      {{equalize, 0.8, 0}, {equalize, 0, 0}},
      {{equalize, 1, 0}, {auto_contrast, 0.6, 0}},
      {{shear_y, 0.4, 7}, {solarize_add, 0.6, 7}},
      {{posterize, 0.8, 2}, {solarize, 0.6, 10}},
      {{solarize, 0.6, 8}, {equalize, 0.6, 0}},
      {{color, 0.8, 6}, {rotate, 0.4, 5}},
  };
}

// The ImageNet policy of Cubuk and others, "AutoAugment", 2019.
TimmChoices paper_pairs() {
  using enum TimmChange;
  return {
      {{posterize_original, 0.4, 8}, {rotate, 0.6, 9}},
      {{solarize, 0.6, 5}, {auto_contrast, 0.6, 0}},
      {{equalize, 0.8, 0}, {equalize, 0.6, 0}},
      {{posterize_original, 0.6, 7}, {posterize_original, 0.6, 6}},
      {{equalize, 0.4, 0}, {solarize, 0.2, 4}},
      {{equalize, 0.4, 0}, {rotate, 0.8, 8}},
      {{solarize, 0.6, 3}, {equalize, 0.6, 0}},
      {{posterize_original, 0.8, 5}, {equalize, 1, 0}},
      {{rotate, 0.2, 3}, {solarize, 0.6, 8}},
      {{equalize, 0.6, 0}, {posterize_original, 0.4, 6}},
      {{rotate, 0.8, 8}, {color, 0.4, 0}},
      {{rotate, 0.4, 9}, {equalize, 0.6, 0}},
      {{equalize, 0, 0}, {equalize, 0.8, 0}},
      {{invert, 0.6, 0}, {equalize, 1, 0}},
      {{color, 0.6, 4}, {contrast, 1, 8}},
      {{rotate, 0.8, 8}, {color, 1, 2}},
      {{color, 0.8, 8}, {solarize, 0.8, 7}},
      {{sharpness, 0.4, 7}, {invert, 0.6, 0}},
      {{shear_x, 0.6, 5}, {equalize, 1, 0}},
      {{color, 0.4, 0}, {equalize, 0.6, 0}},
      {{equalize, 0.4, 0}, {solarize, 0.2, 4}},
      {{solarize, 0.6, 5}, {auto_contrast, 0.6, 0}},
      {{invert, 0.6, 0}, {equalize, 1, 0}},
      {{color, 0.6, 4}, {contrast, 1, 8}},
      {{equalize, 0.8, 0}, {equalize, 0.6, 0}},
  };
}

// The sets that the key `t` names. Those with weights of 0 are drawn evenly, with replacement.
std::optional<WeightedChanges> named_changes(std::string_view name) {
  using enum TimmChange;
  if (name == "3a") {
    return WeightedChanges{{solarize_increasing, 0}, {desaturate, 0}, {gaussian_blur, 0}};
  }
  if (name == "3aw") {
    return WeightedChanges{{solarize_increasing, 6},
                           {desaturate, 6},
                           {gaussian_blur, 6},
                           {rotate, 3},
                           {shear_x, 2},
                           {shear_y, 2},
                           {posterize_increasing, 1},
                           {auto_contrast, 1},
                           {color_increasing, 1},
                           {sharpness_increasing, 1},
                           {contrast_increasing, 1},
                           {brightness_increasing, 1},
                           {equalize, 1},
                           {invert, 1}};
  }
  if (name == "weights") {
    return WeightedChanges{{rotate, 60},
                           {shear_x, 40},
                           {shear_y, 40},
                           {shift_x, 20},
                           {shift_y, 20},
                           {color_increasing, 5},
                           {sharpness_increasing, 5},
                           {auto_contrast, 5},
                           {solarize_increasing, 1},
                           {solarize_add, 1},
                           {contrast_increasing, 1},
                           {brightness_increasing, 1},
                           {equalize, 1},
                           {posterize_increasing, 1},
                           {invert, 1}};
  }
  return std::nullopt;
}

WeightedChanges standard_changes(bool increasing) {
  using enum TimmChange;
  WeightedChanges changes;
  const auto add = [&](TimmChange first, TimmChange last) {
    for (auto i = static_cast<int>(first); i <= static_cast<int>(last); ++i) {
      changes.emplace_back(static_cast<TimmChange>(i), 0);
    }
  };
  add(auto_contrast, solarize_add);
  increasing ? add(posterize_increasing, sharpness_increasing) : add(posterize, sharpness);
  return changes;
}

// A policy string: a name, and then parts that each have a key and a value, separated by dashes.
class PolicyString {
 public:
  explicit PolicyString(std::string_view text) : text_(text) {
    size_t end = text.find('-');
    name_ = text.substr(0, end);
    while (end != std::string_view::npos) {
      const size_t start = end + 1;
      end = text.find('-', start);
      const std::string_view part = text.substr(start, end - start);
      const size_t value =
          part.starts_with('t') ? 1 : std::min(part.find_first_of("0123456789"), part.size());
      if (!parts_.emplace(part.substr(0, value), part.substr(value)).second) {
        refuse(fmt::format("it has the key '{}' twice", part.substr(0, value)));
      }
    }
  }

  std::string_view name() const { return name_; }

  void allow_keys(std::initializer_list<std::string_view> keys) const {
    for (const auto& [key, value] : parts_) {
      if (is_among(key, keys)) continue;
      refuse(fmt::format("'{}{}' is not one of the keys of '{}' ({}) followed by its value", key,
                         value, name_, fmt::join(keys, ", ")));
    }
  }

  std::optional<std::string_view> word(std::string_view key) const {
    const auto found = parts_.find(key);
    return found != parts_.end() ? std::optional(found->second) : std::nullopt;
  }

  double number(std::string_view key, double otherwise, double most) const {
    const std::optional<std::string_view> value = word(key);
    if (!value) return otherwise;
    double found = NAN;
    try {
      found = number_in(Value::from_json(*value));
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): refused below
    }
    if (!(found <= most)) {
      refuse(fmt::format("'{}' needs a number from 0 to {:g}, and has '{}'", key, most, *value));
    }
    return found;
  }

  int whole_number(std::string_view key, int otherwise, int most) const {
    const double found = number(key, otherwise, most);
    if (found != std::floor(found)) refuse(fmt::format("'{}' needs a whole number", key));
    return static_cast<int>(found);
  }

  [[noreturn]] void refuse(std::string_view reason) const {
    fail(ErrorKind::argument, "TimmAugment: cannot use the policy '{}': {}.", text_, reason);
  }

 private:
  std::string_view text_;
  std::string_view name_;
  std::map<std::string_view, std::string_view> parts_;
};

constexpr double kLargestStd = 1e6;
constexpr int kLargestMagnitude = 100;

TimmPolicy rand_augment_policy(const PolicyString& text) {
  text.allow_keys({"m", "n", "p", "mstd", "mmax", "inc", "t"});
  const bool increasing = text.whole_number("inc", 0, 1) == 1;
  const std::optional<std::string_view> set = text.word("t");
  const std::optional<WeightedChanges> changes =
      set ? named_changes(*set) : standard_changes(increasing);
  if (!changes) text.refuse("the sets of changes are 'tweights', 't3a' and 't3aw'");

  TimmPolicy policy{.draws = text.whole_number("n", 2, 100),
                    .magnitude_std = text.number("mstd", 0, kLargestStd)};
  policy.has_uniform_magnitude = policy.magnitude_std > 100;
  if (const int most = text.whole_number("mmax", 0, kLargestMagnitude); most > 0) {
    policy.largest_magnitude = most;
  }
  const double probability = text.number("p", 0.5, 1);
  const double magnitude = text.number("m", 10, kLargestMagnitude);
  for (const auto& [change, weight] : *changes) {
    policy.choices.push_back({{change, probability, magnitude}});
    if (weight > 0) policy.weights.push_back(weight);
  }
  if (!policy.weights.empty() && policy.draws > std::ssize(policy.weights)) {
    text.refuse(
        fmt::format("its set has only {} changes, and none is drawn twice", policy.weights.size()));
  }
  return policy;
}

TimmChoices auto_augment_choices(const PolicyString& text) {
  using enum TimmChange;
  const std::string_view name = text.name();
  if (name == "3a")
    return {{{solarize, 1, 5}}, {{desaturate, 1, 10}}, {{gaussian_blur_rand, 1, 10}}};
  if (name == "augmix") {
    text.refuse("stoker has no AugMix op. Give timm's own transform to map() instead");
  }
  if (!is_among(name, {"v0", "v0r", "original", "originalr"})) {
    text.refuse("it must start with 'rand', 'v0', 'v0r', 'original', 'originalr' or '3a'");
  }
  TimmChoices pairs = name.starts_with("v0") ? efficientnet_pairs() : paper_pairs();
  if (!name.ends_with('r')) return pairs;
  for (auto& pair : pairs) {
    for (TimmPolicy::Step& step : pair) {
      if (step.change == posterize || step.change == posterize_original) {
        step.change = posterize_increasing;
      }
    }
  }
  return pairs;
}

}  // namespace

TimmPolicy TimmPolicy::parse(std::string_view text) {
  const PolicyString parts(text);
  if (parts.name() == "rand") return rand_augment_policy(parts);
  TimmPolicy policy{auto_augment_choices(parts)};
  parts.allow_keys({"mstd"});
  policy.magnitude_std = parts.number("mstd", 0, kLargestStd);
  return policy;
}

}  // namespace stoker
