#include "op/arguments.h"
#include "sample/value_range.h"

namespace stoker {
namespace {

struct Cast {
  static constexpr ImageEffect kEffect = ImageEffect::edits;

  PixelType type = PixelType::float32;
  bool scale = false;

  void declare(Parameters& parameters) {
    parameters.doc(
        "Changes the type of the pixels.\n\n"
        "`out = in`, or with `scale`, `in * new white / old white`. Integers are rounded and "
        "clamped.");
    parameters.optional("dtype", type, "The result's type.");
    parameters.optional("scale", scale,
                        "Take white to 1 for floats, 255 for uint8 and 65535 for uint16.");
  }

  void infer(const ImageForm& /*input*/, ImageForm& output) const {
    output.dtype = dtype_of(type);
    if (scale || !is_floating(*output.dtype)) output.is_normalized = false;
  }

  static bool is_random() { return false; }

  void plan(OpContext& context, Program& program) const {
    const ImageType& image = program.output();
    Convert convert{dtype_of(type), image.white};
    if (scale || !is_floating(convert.dtype)) {
      convert.white = ImageType::of(image.size, image.channels, convert.dtype).white;
    }
    if (scale && image.white > 0 && convert.white != image.white) {
      check_runs_to_white(*context.image, program.instructions(), "Cast(scale=True)",
                          kBrightestHighlight);
      convert.scale = PerChannel::all(convert.white / image.white);
    }
    program.convert(convert);
  }
};

STOKER_OP(Cast);

}  // namespace
}  // namespace stoker
