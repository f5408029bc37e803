#include "op/image/color/steps.h"
#include "op/image/policy/view_fields.h"

namespace stoker {
namespace {

struct SimCLR {
  static constexpr bool kAlways = true;

  Size size{224, 224};
  double strength = 1;
  Interval scale{0.08, 1};
  double blur_probability = 0.5;
  std::string field = "image";
  ViewFields views;
  ImageTargets target;

  void declare(Parameters& parameters) {
    parameters.doc(
        "Makes SimCLR's two views, `image` and `image_2`, from one decoding.\n\n"
        "Each is `RandomResizedCrop`, `HorizontalFlip`, `ColorJitter(0.8 s, 0.8 s, 0.8 s, 0.2 s, "
        "p=0.8)`, `RandomGrayscale(p=0.2)` and `GaussianBlur` with a kernel a tenth of the size.");
    parameters.optional("size", size, "The views' (height, width).", kSide);
    parameters.optional("strength", strength, "`s`, the strength of the colour jitter.",
                        between(0, 2.5));
    parameters.optional("scale", scale, "The crop's share of the image's area.", between(0, 1));
    parameters.optional("blur_probability", blur_probability, "The chance of the blur.",
                        between(0, 1));
    parameters.optional("field", field, "The image to start from.");
  }

  void bind(Binding& binding) {
    views.bind(binding, field, 2, [&](size_t /*view*/) {
      target.bind(binding, ImageEffect::resizes,
                  [&](const ImageForm& /*input*/, ImageForm& output) { output.size = size; });
    });
  }

  void plan_view(Rng& rng, Program& program) const {
    program.crop(draw_resized_crop(rng, program.size(), scale, {3.0 / 4, 4.0 / 3}));
    Resizing{}.resize(program, size);
    program.orient({.flip_x = rng.chance(0.5)});
    if (rng.chance(0.8)) {
      const Interval factor{1 - 0.8 * strength, 1 + 0.8 * strength};
      Jitter{factor, factor, factor, {-0.2 * strength, 0.2 * strength}}.plan(rng, program);
    }
    if (rng.chance(0.2)) program.saturate(0);
    if (rng.chance(blur_probability)) {
      gaussian_blur(program, rng.uniform(0.1, 2), Size{size.width / 10 | 1, size.height / 10 | 1});
    }
  }

  void apply(OpContext& context, Sample& sample) const {
    views.apply(sample, [&](size_t /*view*/) {
      target.apply(context, [&](Rng& rng, Program& program) { plan_view(rng, program); });
    });
  }
};

STOKER_OP(SimCLR);

}  // namespace
}  // namespace stoker
