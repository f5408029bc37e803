#include "op/arguments.h"

namespace stoker {
namespace {

struct Pad {
  Margins margins;
  Padding padding;

  void declare(Parameters& parameters) {
    parameters.doc(
        "Adds pixels around the image.\n\n"
        "The result is `top + H + bottom` by `left + W + right`.");
    parameters.required("padding", margins, "Pixels added on each side.", between(0, kMaxSide));
    padding.declare(parameters);
  }

  void infer(const ImageForm& input, ImageForm& output) const {
    if (input.size) output.size = margins.around(*input.size).size();
  }

  void plan(Program& program) const {
    program.crop(margins.around(program.size()), padding.border(program));
  }
};

STOKER_OP(Pad);

}  // namespace
}  // namespace stoker
