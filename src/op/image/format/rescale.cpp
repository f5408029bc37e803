#include "op/arguments.h"

namespace stoker {
namespace {

struct Rescale {
  static constexpr ImageEffect kEffect = ImageEffect::edits;

  ChannelValues scale{{1.0 / 255}};
  ChannelValues offset;
  FloatType type = FloatType::float32;

  void declare(Parameters& parameters) {
    parameters.doc(
        "Converts to floats, multiplies and adds, as Keras's Rescaling layer does.\n\n"
        "`out = in * scale + offset`");
    parameters.optional("scale", scale, "The factor.");
    parameters.optional("offset", offset, "What is added afterwards.");
    parameters.optional("dtype", type, "The result's type.");
  }

  bool keeps_black() const {
    return scale.values.size() == 1 && scale.values.front() > 0 &&
           offset.values == std::vector{0.0};
  }

  void infer(const ImageForm& /*input*/, ImageForm& output) const {
    output.dtype = dtype_of(type);
    output.is_normalized |= !keeps_black();
  }

  void plan(Program& program) const {
    const ImageType& image = program.output();
    const double factor = scale.values.front();
    // Floats were only assumed to run to 1. Whoever divides them by 255 knows that they ran to 255.
    const bool settles_white =
        is_floating(program.input().dtype) && image.white == 1 && factor <= 0.01;
    const float white = settles_white ? 1 : static_cast<float>(image.white * factor);
    program.convert({dtype_of(type), keeps_black() ? white : 0,
                     scale.for_image(program, "Rescale: scale"),
                     offset.for_image(program, "Rescale: offset")});
  }
};

STOKER_OP(Rescale);

}  // namespace
}  // namespace stoker
