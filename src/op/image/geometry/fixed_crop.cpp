#include "op/arguments.h"
#include "op/image/geometry/aligning.h"

namespace stoker {
namespace {

struct FixedCrop {
  static constexpr int kProbabilityAt = 4;
  Rect area;
  Aligning aligning;

  void declare(Parameters& parameters) {
    parameters.doc(
        "Keeps a given rectangle.\n\n"
        "`out = in[top : top + height, left : left + width]`, black where that leaves the image.");
    parameters.required("top", area.y, "The first row.", between(-kMaxSide, kMaxSide));
    parameters.required("left", area.x, "The first column.", between(-kMaxSide, kMaxSide));
    parameters.required("height", area.height, "The number of rows.", kSide);
    parameters.required("width", area.width, "The number of columns.", kSide);
    aligning.declare(parameters);
  }

  void infer(const ImageForm& /*input*/, ImageForm& output) const {
    if (aligning.aligned != true) output.size = area.size();
  }

  static bool is_random() { return false; }

  void plan(OpContext& context, Program& program) const {
    aligning.crop(context, program, {}, [&](Size /*image*/) { return area; });
  }
};

STOKER_OP(FixedCrop);

}  // namespace
}  // namespace stoker
