#include <algorithm>
#include "op/arguments.h"
#include "sample/value_range.h"

namespace stoker {
namespace {

enum class StatisticsUnits : uint8_t { fractions, pixels };
STOKER_NAMES(StatisticsUnits, "fractions", "pixels")

struct Normalize {
  static constexpr ImageEffect kEffect = ImageEffect::edits;
  static constexpr int kProbabilityAt = 3;

  ChannelValues mean;
  ChannelValues deviation;
  FloatType type = FloatType::float32;
  std::optional<StatisticsUnits> units;

  void declare(Parameters& parameters) {
    parameters.doc(
        "Converts to floats and standardises each channel.\n\n"
        "`out = (in / white - mean) / std`, where white is 255 for uint8, 65535 for uint16 and 1 "
        "for a source of floats: torchvision's ToTensor and Normalize in one. Statistics of the "
        "pixel values themselves, such as a mean of 123.675, give `out = (in - mean) / std`.");
    parameters.required("mean", mean, "One for all channels, or one for each.");
    parameters.required("std", deviation, "Likewise.", at_least(1e-12));
    parameters.optional("dtype", type, "The result's type.");
    parameters.optional(
        "units", units,
        "Whether `mean` and `std` are fractions of white or pixel values. None takes them for "
        "pixel values if a mean is above 1 or a deviation above 10.");
    parameters.preset("imagenet",
                      {{"mean", List{0.485, 0.456, 0.406}}, {"std", List{0.229, 0.224, 0.225}}},
                      "With the mean and deviation of ImageNet's training images.");
  }

  void check() const {
    const size_t means = mean.values.size();
    const size_t deviations = deviation.values.size();
    if (means != deviations && means != 1 && deviations != 1) {
      fail(ErrorKind::argument, "Normalize: std must have 1 value or, like mean, {}; got {}.",
           means, deviations);
    }
  }

  static double largest(const ChannelValues& channels) {
    return *std::ranges::max_element(channels.values);
  }

  bool is_in_pixels() const {
    return units ? units == StatisticsUnits::pixels : largest(mean) > 1 || largest(deviation) > 10;
  }

  // Only its values show whether a float image is on the same scale as the statistics.
  void check_scale(const Field& image, std::span<const Instruction> instructions) const {
    if (largest(mean) <= 1 && largest(deviation) <= 1) {
      check_runs_to_white(image, instructions, "Normalize", kBrightestHighlight,
                          "; if these values are meant, pass units='fractions'");
    }
    const float peak = float_peak(image, instructions).value_or(0);
    if (largest(mean) > 10 && peak > 0 && peak <= 1) {
      fail(ErrorKind::shape,
           "Normalize has a mean of {:g}, but this float image reaches only {:g}. Divide mean and "
           "std by 255; or if these values are meant, pass units='pixels'.",
           largest(mean), peak);
    }
  }

  void check_channels(int channels) const {
    mean.check(channels, "Normalize: mean");
    deviation.check(channels, "Normalize: std");
  }

  void infer(const ImageForm& input, ImageForm& output) const {
    if (input.channels) check_channels(*input.channels);
    output.dtype = dtype_of(type);
    output.is_normalized = true;
  }

  static bool is_random() { return false; }

  void plan(OpContext& context, Program& program) const {
    const ImageType& image = program.output();
    check_channels(image.channels);
    if (!units) check_scale(*context.image, program.instructions());
    double white = image.white > 0 ? image.white : 1;
    if (is_in_pixels()) {
      // Pixel values are those of the last integer type, even if the image was rescaled since.
      ImageType stored = program.input();
      for (const Instruction& instruction : program.instructions()) {
        if (!is_floating(instruction.output.dtype)) stored = instruction.output;
      }
      white = image.white > 0 && !is_floating(stored.dtype) ? white / stored.white : 1;
    }
    const size_t count = std::max(mean.values.size(), deviation.values.size());
    std::vector<double> scales(count);
    std::vector<double> offsets(count);
    for (size_t c = 0; c < count; ++c) {
      const auto spread = static_cast<float>(deviation[c]);
      scales[c] = 1 / (white * spread);
      offsets[c] = -static_cast<float>(mean[c]) / spread;
    }
    program.convert({dtype_of(type), 0, program.per_channel(scales), program.per_channel(offsets)});
  }
};

STOKER_OP(Normalize);

}  // namespace
}  // namespace stoker
