#include <algorithm>

#include "op/arguments.h"

namespace stoker {
namespace {

struct RandomCrop {
  Size size;
  std::optional<Margins> margins;
  bool pad_if_needed = false;
  Padding padding;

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
  }

  void plan(Rng& rng, Program& program) const {
    Rect padded = margins.value_or(Margins{}).around(program.size());
    const int lack_x = std::max(0, size.width - padded.width);
    const int lack_y = std::max(0, size.height - padded.height);
    if (lack_x + lack_y > 0 && !pad_if_needed) {
      fail(ErrorKind::shape,
           "RandomCrop: cannot take {}x{} from an image of {}x{}. Resize it first, or pass "
           "pad_if_needed=True.",
           size.width, size.height, padded.width, padded.height);
    }
    padded = {padded.x - lack_x, padded.y - lack_y, padded.width + 2 * lack_x,
              padded.height + 2 * lack_y};
    const Rect area = draw_position(rng, size, padded.size());
    program.crop({padded.x + area.x, padded.y + area.y, size.width, size.height},
                 padding.border(program));
  }
};

STOKER_OP(RandomCrop);

}  // namespace
}  // namespace stoker
