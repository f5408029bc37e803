#include "op/arguments.h"

namespace stoker {
namespace {

struct MedianBlur {
  static constexpr ImageEffect kEffect = ImageEffect::edits;

  std::vector<int> sides = {3};

  void declare(Parameters& parameters) {
    parameters.doc(
        "Replaces each value with the median of a square around it.\n\n"
        "The edge pixels repeat, as in OpenCV and Pillow.");
    parameters.optional("kernel_size", sides,
                        "The square's side, which is odd, or a list to choose from.",
                        between(1, Median::kLargestSide));
  }

  void check() const {
    if (sides.empty() || std::ranges::any_of(sides, [](int side) { return side % 2 == 0; })) {
      fail(ErrorKind::argument, "MedianBlur: kernel_size must be odd; got {}.",
           Argument<std::vector<int>>::dump(sides).to_string());
    }
  }

  bool is_random() const { return sides.size() > 1; }

  void plan(Rng& rng, Program& program) const { program.append(Median{draw_item(rng, sides)}); }
};

STOKER_OP(MedianBlur);

}  // namespace
}  // namespace stoker
