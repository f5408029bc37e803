#include "op/arguments.h"

namespace stoker {
namespace {

struct CenterCrop {
  Size size;

  void declare(Parameters& parameters) {
    parameters.doc(
        "Keeps the middle of the image.\n\n"
        "The crop starts at `round((H - height) / 2)`, `round((W - width) / 2)`. A smaller image "
        "is padded with black.");
    parameters.required("size", size, "The result's (height, width).", kSide);
  }

  void infer(const ImageForm& /*input*/, ImageForm& output) const { output.size = size; }

  void plan(Program& program) const { program.crop(centred(size, program.size())); }
};

STOKER_OP(CenterCrop);

}  // namespace
}  // namespace stoker
