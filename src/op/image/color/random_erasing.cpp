#include "op/arguments.h"

namespace stoker {
namespace {

struct ColorOrNoise {
  ChannelValues color;
  bool noise = false;
};

}  // namespace

template <>
struct Argument<ColorOrNoise> {
  static std::string annotation() {
    return Argument<ChannelValues>::annotation() + " | Literal['random']";
  }
  static std::string expected() { return Argument<ChannelValues>::expected() + ", or 'random'"; }
  static bool parse(const Value& value, ColorOrNoise& target) {
    target.noise = value.text() != nullptr && *value.text() == "random";
    return target.noise || Argument<ChannelValues>::parse(value, target.color);
  }
  static Value dump(const ColorOrNoise& source) {
    return source.noise ? Value("random") : Argument<ChannelValues>::dump(source.color);
  }
};

namespace {

struct RandomErasing {
  static constexpr ImageEffect kEffect = ImageEffect::edits;

  // It declares `p` itself, to take it first as torchvision and timm do.
  static constexpr bool kAlways = true;
  static constexpr int kAttempts = 10;

  double probability = 0.5;
  Interval scale{0.02, 0.33};
  Interval ratio{0.3, 3.3};
  ColorOrNoise value;

  void declare(Parameters& parameters) {
    parameters.doc(
        "Covers a rectangle of random area and shape.\n\n"
        "The area is `H * W * U(scale)` and the height over the width `exp(U(log(ratio)))`, as in "
        "torchvision. After ten draws that do not fit, nothing is covered.");
    parameters.optional("p", probability, "The chance that the op is applied.", between(0, 1));
    parameters.optional("scale", scale, "The rectangle's share of the image's area.",
                        between(0, 1));
    parameters.optional("ratio", ratio, "Its height over its width.", between(0.001, 1000));
    parameters.optional(
        "value", value,
        "On the image's scale. 'random' is standard normal noise after "
        "`Normalize`, and before it noise around mid-grey, a quarter of white wide.");
  }

  void erase(Rng& rng, Program& program, Rect area) const {
    const float white = program.output().white;
    if (value.noise) {
      program.append(Paint{.area = area,
                           .value = PerChannel::all(white / 2),
                           .sigma = white > 0 ? white / 4 : 1,
                           .key = static_cast<uint32_t>(rng.bits()),
                           .clamps = white > 0});
    } else {
      program.fill(area, value.color.for_image(program, "RandomErasing: value"));
    }
  }

  void plan(Rng& rng, Program& program) const {
    if (!rng.chance(probability)) return;
    const Size image = program.size();
    for (int attempt = 0; attempt < kAttempts; ++attempt) {
      const Size wide = draw_shape(rng, image, scale, ratio);
      const Size size{wide.height, wide.width};
      if (size.width >= image.width || size.height >= image.height) continue;
      if (size.area() > 0) erase(rng, program, draw_position(rng, size, image));
      return;
    }
  }
};

STOKER_OP(RandomErasing);

}  // namespace
}  // namespace stoker
