#include "op/color/steps.h"
#include "op/policy/view_fields.h"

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

  void bind(Schema& schema) { views.bind(schema, field, 2, "SimCLR"); }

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

  void apply(Rng& rng, Sample& sample) const {
    views.plan_each(sample, [&](size_t /*view*/, Program& program) { plan_view(rng, program); });
  }
};

STOKER_OP(SimCLR);

}  // namespace
}  // namespace stoker
