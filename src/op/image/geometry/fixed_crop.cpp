#include "op/arguments.h"

namespace stoker {
namespace {

struct FixedCrop {
  Rect area;

  void declare(Parameters& parameters) {
    parameters.doc(
        "Keeps a given rectangle.\n\n"
        "`out = in[top : top + height, left : left + width]`, black where that leaves the image.");
    parameters.required("top", area.y, "The first row.", between(-kMaxSide, kMaxSide));
    parameters.required("left", area.x, "The first column.", between(-kMaxSide, kMaxSide));
    parameters.required("height", area.height, "The number of rows.", kSide);
    parameters.required("width", area.width, "The number of columns.", kSide);
  }

  void infer(const ImageForm& /*input*/, ImageForm& output) const { output.size = area.size(); }

  void plan(Program& program) const { program.crop(area); }
};

STOKER_OP(FixedCrop);

}  // namespace
}  // namespace stoker
