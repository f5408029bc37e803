#include "sample/value_range.h"

#include <algorithm>

#include "base/fail.h"

namespace stoker {

std::optional<float> float_peak(const Field& image, std::span<const Instruction> instructions) {
  constexpr int64_t kSampledValues = 256;
  const Tensor& values = image.tensor;
  if (image.deferred || !is_floating(values.dtype)) return std::nullopt;
  const int64_t count = values.shape.elements();
  // The stride is neither even nor a multiple of 3, so that it visits every channel.
  const int64_t stride = count / kSampledValues / 6 * 6 + 1;
  float peak = 0;
  for (int64_t i = 0; i < count; i += stride) {
    peak = std::max(peak, load_element(values.data, values.dtype, i));
  }
  for (const Instruction& instruction : instructions) {
    const auto* convert = std::get_if<Convert>(&instruction.primitive);
    if (convert == nullptr) continue;
    if (!is_floating(convert->dtype) || convert->white <= 0) return std::nullopt;
    peak *= convert->scale[0];
  }
  return peak;
}

void check_runs_to_white(const Field& image, std::span<const Instruction> instructions,
                         std::string_view op, float limit, std::string_view otherwise) {
  const float white =
      instructions.empty() ? image.program->input().white : instructions.back().output.white;
  const float peak = float_peak(image, instructions).value_or(0);
  if (white <= 0 || peak <= limit * white) return;
  fail(ErrorKind::shape,
       "{} takes a float image to run from 0 to {:g}, but this one reaches {:g}. If it runs to "
       "255, put ops.Rescale(1 / 255) or ops.Cast('uint8') first{}.",
       op, white, peak, otherwise);
}

}  // namespace stoker
