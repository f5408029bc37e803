#include <algorithm>

#include "op/arguments.h"

namespace stoker {
namespace {

struct DistortedBoxCrop {
  std::optional<Size> size;
  Interval area_range{0.05, 1};
  Interval ratio{0.75, 1.33};
  double min_covered = 0.1;
  int max_attempts = 100;
  Resizing resizing;

  void declare(Parameters& parameters) {
    parameters.doc(
        "Crops as tf.image.sample_distorted_bounding_box does, and resizes.\n\n"
        "The ratio is uniform, and then the height is, within what the area and the image allow. "
        "The object is the whole image, which is also the crop if no attempt fits.");
    parameters.optional("size", size, "The result's (height, width); None keeps the crop's.",
                        kSide);
    parameters.optional("area_range", area_range, "The crop's share of the image's area.",
                        between(0, 1));
    parameters.optional("aspect_ratio_range", ratio, "The crop's width over its height.",
                        between(0.001, 1000));
    parameters.optional("min_object_covered", min_covered,
                        "Attempts that keep a smaller share of the image fail.", between(0, 1));
    parameters.optional("max_attempts", max_attempts, "How often to try.", between(1, 10000));
    resizing.declare(parameters);
  }

  std::optional<Size> draw_size(Rng& rng, Size image) const {
    const double shape = draw(rng, ratio);
    const auto whole = static_cast<double>(image.area());
    const auto of_height = [&](int height) { return Size{round_to_even(height * shape), height}; };
    const auto share = [&](Size crop) { return static_cast<double>(crop.area()) / whole; };
    const auto height_for = [&](double part) {
      return round_to_even(std::sqrt(part * whole / shape));
    };
    const int tallest = std::min({height_for(area_range.high), image.height,
                                  round_to_even(std::ceil((image.width + 0.5) / shape) - 1)});
    Size crop = of_height(rng.integer(std::min(height_for(area_range.low), tallest), tallest));
    if (share(crop) < area_range.low) crop = of_height(crop.height + 1);
    if (share(crop) > area_range.high) crop = of_height(crop.height - 1);
    const bool fits = crop.area() > 0 && crop.width <= image.width && crop.height <= image.height &&
                      share(crop) >= std::max(area_range.low, min_covered) &&
                      share(crop) <= area_range.high;
    return fits ? std::optional(crop) : std::nullopt;
  }

  void infer(const ImageForm& /*input*/, ImageForm& output) const { output.size = size; }

  void plan(Rng& rng, Program& program) const {
    const Size image = program.size();
    for (int attempt = 0; attempt < max_attempts; ++attempt) {
      const std::optional<Size> crop = draw_size(rng, image);
      if (!crop) continue;
      // TensorFlow never draws the last position.
      const Size room{std::max(crop->width, image.width - 1),
                      std::max(crop->height, image.height - 1)};
      program.crop(draw_position(rng, *crop, room));
      break;
    }
    if (size) resizing.resize(program, *size);
  }
};

STOKER_OP(DistortedBoxCrop);

}  // namespace
}  // namespace stoker
