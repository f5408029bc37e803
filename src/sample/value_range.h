// A float image is taken to run from 0 to 1, which only its values can disprove.
#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "sample/sample.h"

namespace stoker {

// About the largest value of a float image after `instructions`, from a few hundred of its values.
// It is empty for other images, and after an instruction that rounds or shifts the values.
std::optional<float> float_peak(const Field& image, std::span<const Instruction> instructions);

// Times white. HDR and standardised images stay below the first, but must not be clipped.
inline constexpr float kBrightestHighlight = 12;
inline constexpr float kBrightestToClip = 1.5F;

// Throws an error that starts with `op` if the image's values are above `limit` times its white, as
// those from 0 to 255 are. `otherwise` ends the advice.
void check_runs_to_white(const Field& image, std::span<const Instruction> instructions,
                         std::string_view op, float limit, std::string_view otherwise = "");

}  // namespace stoker
