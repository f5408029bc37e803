#include <algorithm>

#include "op/arguments.h"

namespace stoker {
namespace {

struct RandomCrop {
  static constexpr int kProbabilityAt = 5;
  Size size;
  std::optional<Margins> margins;
  bool pad_if_needed = false;
  Padding padding;
  std::optional<bool> aligned;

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
    parameters.optional("aligned", aligned,
                        "For an image that is a whole multiple of the first one's size: whether it "
                        "gets the same part, as a larger crop. None makes such an image an error.");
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
    if (aligned == true) return;
    if (input.size) padded(*input.size);
    output.size = size;
  }

  // How many times larger than the first image this one is cropped.
  int scale_of(Size image, const OpContext& context) const {
    const Size first = context.leading_size;
    if (image == first || aligned == false || (!aligned && context.is_view)) return 1;
    const auto is_multiple = [](Size large, Size small) {
      const int scale = large.width / small.width;
      return large == Size{small.width * scale, small.height * scale};
    };
    if (aligned && is_multiple(image, first)) return image.width / first.width;
    if (!aligned && !is_multiple(image, first) && !is_multiple(first, image)) return 1;
    fail(ErrorKind::shape,
         "RandomCrop: the sample has images of {}x{} and {}x{} pixels. To crop the same part of "
         "each, pass "
         "aligned=True, with the smaller one first in fields=; the larger must be a whole multiple "
         "of it. "
         "To crop the same size from each, pass aligned=False.",
         first.width, first.height, image.width, image.height);
  }

  void plan(OpContext& context, Program& program) const {
    const int scale = scale_of(program.size(), context);
    const Rect room = padded(scale == 1 ? program.size() : context.leading_size);
    const Rect area = draw_position(context, size, room.size());
    program.crop({scale * (room.x + area.x), scale * (room.y + area.y), scale * size.width,
                  scale * size.height},
                 padding.border(program));
  }
};

STOKER_OP(RandomCrop);

}  // namespace
}  // namespace stoker
