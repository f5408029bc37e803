#include "op/arguments.h"

namespace stoker {
namespace {

struct Rescale {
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

  void plan(Rng& /*rng*/, Program& program) const {
    const ImageType& image = program.output();
    const double factor = scale.values.front();
    const bool keeps_black = scale.values.size() == 1 && factor > 0 && offset.values.size() == 1 &&
                             offset.values.front() == 0;
    program.convert({dtype_of(type), keeps_black ? static_cast<float>(image.white * factor) : 0,
                     scale.for_image(image, "Rescale: scale"),
                     offset.for_image(image, "Rescale: offset")});
  }
};

STOKER_OP(Rescale);

}  // namespace
}  // namespace stoker
