#include "record/fields/decode_choices.h"

namespace stoker {
namespace {

// None is a choice for reduced_decoding, so its usual value stands for no choice.
const Dict& no_decode_choices() {
  static const Dict kUnchosen = [] {
    Dict arguments = arguments_of(DecodeOptions());
    for (auto& [name, value] : arguments) {
      if (name != "reduced_decoding") value = {};
    }
    return arguments;
  }();
  return kUnchosen;
}

}  // namespace

DecodeChoices::DecodeChoices() : chosen_(no_decode_choices()) {}

void DecodeChoices::declare(Parameters& parameters) {
  for (size_t i = 0; i < chosen_.size(); ++i) {
    parameters.optional(no_decode_choices()[i].first.c_str(), chosen_[i].second,
                        "As for image_folder. By default, as the manifest or TFDS says.");
  }
}

DecodeOptions DecodeChoices::over(const Dict& stored, std::string_view owner) const {
  Dict chosen;
  for (size_t i = 0; i < chosen_.size(); ++i) {
    if (chosen_[i] != no_decode_choices()[i]) chosen.push_back(chosen_[i]);
  }
  DecodeOptions options;
  assign_arguments(options, owner, stored);
  const DecodeOptions before = options;
  assign_arguments(options, owner, chosen);
  // What was stored for one colour must not rule out another.
  if (options.color != before.color) {
    const bool can_blend = options.color == Color::rgb || options.color == Color::gray;
    if (!can_blend && options.background == before.background) options.background.reset();
    if (keeps_values(options.color) && options.bits == before.bits) options.bits.reset();
  }
  options.check(owner);
  return options;
}

}  // namespace stoker
