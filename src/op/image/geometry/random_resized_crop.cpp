#include "op/arguments.h"

namespace stoker {
namespace {

// The values of Filter, and then timm's choice of two.
enum class FilterOrRandom : uint8_t { nearest, bilinear, bicubic, lanczos, area, hamming, random };
STOKER_NAMES(FilterOrRandom, "nearest", "bilinear", "bicubic", "lanczos", "area", "hamming",
             "random")

struct RandomResizedCrop {
  Size size;
  Interval scale{0.08, 1};
  Interval ratio{3.0 / 4, 4.0 / 3};
  FilterOrRandom filter = FilterOrRandom::bilinear;
  Resizing resizing;

  void declare(Parameters& parameters) {
    parameters.doc(
        "Crops a rectangle of random area and shape, and resizes it.\n\n"
        "The area is `H * W * U(scale)` and the width over the height `exp(U(log(ratio)))`, as in "
        "torchvision. After ten draws that do not fit, the middle of the image is used.");
    parameters.required("size", size, "The result's (height, width).", kSide);
    parameters.optional("scale", scale, "The crop's share of the image's area.", between(0, 100));
    parameters.optional("ratio", ratio, "The crop's width over its height.", between(0.001, 1000));
    parameters.optional("interpolation", filter,
                        "The filter; 'random' is bilinear or bicubic, drawn for each image.");
    resizing.declare_antialias(parameters);
  }

  void infer(const ImageForm& /*input*/, ImageForm& output) const { output.size = size; }

  void plan(Rng& rng, Program& program) const {
    program.crop(draw_resized_crop(rng, program.size(), scale, ratio));
    auto drawn = static_cast<Filter>(filter);
    if (filter == FilterOrRandom::random)
      drawn = rng.chance(0.5) ? Filter::bilinear : Filter::bicubic;
    program.resize(size, drawn, resizing.antialias);
  }
};

STOKER_OP(RandomResizedCrop);

}  // namespace
}  // namespace stoker
