#include "op/arguments.h"

namespace stoker {
namespace {

struct Normalize {
  ChannelValues mean;
  ChannelValues deviation;
  FloatType type = FloatType::float32;

  void declare(Parameters& parameters) {
    parameters.doc(
        "Converts to floats and standardises each channel.\n\n"
        "`out = (in / white - mean) / std`, where white is 255 for uint8, 65535 for uint16 and 1 "
        "for a source of floats: torchvision's ToTensor and Normalize in one.");
    parameters.required("mean", mean, "On a scale where white is 1.");
    parameters.required("std", deviation, "On the same scale.", at_least(1e-12));
    parameters.optional("dtype", type, "The result's type.");
    parameters.preset("imagenet",
                      {{"mean", List{0.485, 0.456, 0.406}}, {"std", List{0.229, 0.224, 0.225}}},
                      "With the mean and deviation of ImageNet's training images.");
  }

  void check() const {
    const size_t means = mean.values.size();
    const size_t deviations = deviation.values.size();
    if (means != deviations && means != 1 && deviations != 1) {
      fail(ErrorKind::argument, "Normalize: std must have 1 value or, like mean, {}; got {}.",
           means, deviations);
    }
  }

  void plan(Rng& /*rng*/, Program& program) const {
    const ImageType& image = program.output();
    const PerChannel means = mean.for_image(image, "Normalize: mean");
    const PerChannel deviations = deviation.for_image(image, "Normalize: std");
    const double white = image.white > 0 ? image.white : 1;
    Convert convert{dtype_of(type), 0};
    for (int c = 0; c < kMaxChannels; ++c) {
      convert.scale[c] = static_cast<float>(1 / (white * deviations[c]));
      convert.offset[c] = -means[c] / deviations[c];
    }
    program.convert(convert);
  }
};

STOKER_OP(Normalize);

}  // namespace
}  // namespace stoker
