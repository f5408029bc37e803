#include "op/image/color/steps.h"
#include "op/image/policy/view_fields.h"

namespace stoker {
namespace {

struct MultiCrop {
  static constexpr bool kAlways = true;
  static constexpr size_t kGlobalViews = 2;

  Size global_size{224, 224};
  Size local_size{96, 96};
  int local_views = 8;
  Interval global_scale{0.4, 1};
  Interval local_scale{0.05, 0.4};
  std::string field = "image";
  ViewFields views;
  ImageTargets target;

  void declare(Parameters& parameters) {
    parameters.doc(
        "Makes DINO's two global views and its local views from one decoding.\n\n"
        "They are the fields `image`, `image_2` and so on. Each is a bicubic `RandomResizedCrop`, "
        "`HorizontalFlip`, `ColorJitter(0.4, 0.4, 0.2, 0.1, p=0.8)`, `RandomGrayscale(p=0.2)` and "
        "Pillow's Gaussian blur with a sigma from 0.1 to 2. The chance of the blur is 1 for the "
        "first view, 0.1 for the second and 0.5 for the others. The second view then has "
        "`Solarize(p=0.2)`.");
    parameters.optional("global_size", global_size, "The first two views' (height, width).", kSide);
    parameters.optional("local_size", local_size, "The other views' (height, width).", kSide);
    parameters.optional("local_views", local_views, "How many other views.", between(0, 100));
    parameters.optional("global_scale", global_scale, "A global crop's share of the image's area.",
                        between(0, 1));
    parameters.optional("local_scale", local_scale, "A local crop's share.", between(0, 1));
    parameters.optional("field", field, "The image to start from.");
  }

  Size size_of_view(size_t view) const { return view < kGlobalViews ? global_size : local_size; }

  void bind(Binding& binding) {
    views.bind(binding, field, kGlobalViews + static_cast<size_t>(local_views), [&](size_t view) {
      target.bind(
          binding, ImageEffect::resizes,
          [&](const ImageForm& /*input*/, ImageForm& output) { output.size = size_of_view(view); });
    });
  }

  void plan_view(size_t view, Rng& rng, Program& program) const {
    const Interval scale = view < kGlobalViews ? global_scale : local_scale;
    program.crop(draw_resized_crop(rng, program.size(), scale, {3.0 / 4, 4.0 / 3}));
    Resizing{Filter::bicubic}.resize(program, size_of_view(view));
    program.orient({.flip_x = rng.chance(0.5)});
    if (rng.chance(0.8)) Jitter{{0.6, 1.4}, {0.6, 1.4}, {0.8, 1.2}, {-0.1, 0.1}}.plan(rng, program);
    if (rng.chance(0.2)) program.saturate(0);
    const double blur_probability = view == 0 ? 1 : view == 1 ? 0.1 : 0.5;
    if (rng.chance(blur_probability)) blur_as_pillow(program, rng.uniform(0.1, 2));
    if (view == 1 && rng.chance(0.2)) {
      program.append(Tone{.curve = Curve::solarize, .threshold = program.output().white / 2});
    }
  }

  void apply(OpContext& context, Sample& sample) const {
    views.apply(sample, [&](size_t view) {
      target.apply(context, [&](Rng& rng, Program& program) { plan_view(view, rng, program); });
    });
  }
};

STOKER_OP(MultiCrop);

}  // namespace
}  // namespace stoker
