#include "op/arguments.h"
#include "op/image/geometry/aligning.h"

namespace stoker {
namespace {

struct CenterCrop {
  static constexpr int kProbabilityAt = 1;
  Size size;
  Aligning aligning;

  void declare(Parameters& parameters) {
    parameters.doc(
        "Keeps the middle of the image.\n\n"
        "The crop starts at `round((H - height) / 2)`, `round((W - width) / 2)`. A smaller image "
        "is padded with black.");
    parameters.required("size", size, "The result's (height, width).", kSide);
    aligning.declare(parameters);
  }

  void infer(const ImageForm& /*input*/, ImageForm& output) const {
    if (aligning.aligned != true) output.size = size;
  }

  static bool is_random() { return false; }

  void plan(OpContext& context, Program& program) const {
    aligning.crop(context, program, {}, [&](Size image) { return centred(size, image); });
  }
};

STOKER_OP(CenterCrop);

}  // namespace
}  // namespace stoker
