#include <algorithm>

#include "op/arguments.h"
#include "op/image/geometry/aligning.h"

namespace stoker {
namespace {

struct RandomCrop {
  static constexpr int kProbabilityAt = 5;
  Size size;
  std::optional<Margins> margins;
  bool pad_if_needed = false;
  Padding padding;
  Aligning aligning;

  void declare(Parameters& parameters) {
    parameters.doc(
        "Keeps a rectangle at a random place, after padding if asked.\n\n"
        "The top is uniform in `0..H - height` and the left in `0..W - width`, ends included.");
    parameters.required("size", size, "The result's (height, width).", kSide);
    parameters.optional("padding", margins, "Pixels added around the image first.",
                        between(0, kMaxSide));
    parameters.optional("pad_if_needed", pad_if_needed,
                        "Pad an image that is too small, on both sides, by what it lacks.");
    padding.declare(parameters);
    aligning.declare(parameters);
  }

  // The image with its padding.
  Rect padded(Size image) const {
    const Rect area = margins.value_or(Margins{}).around(image);
    const int lack_x = std::max(0, size.width - area.width);
    const int lack_y = std::max(0, size.height - area.height);
    if (lack_x + lack_y > 0 && !pad_if_needed) {
      fail(ErrorKind::shape,
           "RandomCrop: cannot take {}x{} from an image of {}x{}. Resize it first, or pass "
           "pad_if_needed=True.",
           size.width, size.height, area.width, area.height);
    }
    return {area.x - lack_x, area.y - lack_y, area.width + 2 * lack_x, area.height + 2 * lack_y};
  }

  void infer(const ImageForm& input, ImageForm& output) const {
    if (aligning.aligned == true) return;
    if (input.size) padded(*input.size);
    output.size = size;
  }

  void plan(OpContext& context, Program& program) const {
    aligning.crop(context, program, padding.border(program), [&](Size image) {
      const Rect room = padded(image);
      const Rect area = draw_position(context, size, room.size());
      return Rect{room.x + area.x, room.y + area.y, size.width, size.height};
    });
  }
};

STOKER_OP(RandomCrop);

}  // namespace
}  // namespace stoker
