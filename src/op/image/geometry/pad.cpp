#include "op/arguments.h"
#include "op/image/geometry/aligning.h"

namespace stoker {
namespace {

struct Pad {
  static constexpr int kProbabilityAt = 3;
  Margins margins;
  Padding padding;
  Aligning aligning;

  void declare(Parameters& parameters) {
    parameters.doc(
        "Adds pixels around the image.\n\n"
        "The result is `top + H + bottom` by `left + W + right`.");
    parameters.required("padding", margins, "Pixels added on each side.", between(0, kMaxSide));
    padding.declare(parameters);
    aligning.declare(parameters);
  }

  void infer(const ImageForm& input, ImageForm& output) const {
    if (input.size && aligning.aligned != true) output.size = margins.around(*input.size).size();
  }

  static bool is_random() { return false; }

  void plan(OpContext& context, Program& program) const {
    aligning.crop(context, program, padding.border(program),
                  [&](Size image) { return margins.around(image); });
  }
};

STOKER_OP(Pad);

}  // namespace
}  // namespace stoker
