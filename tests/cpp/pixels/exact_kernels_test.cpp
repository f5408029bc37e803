// The primitives that copy other libraries' 8-bit arithmetic, on every target, to the bit.
#include "image/program/planner.h"
#include "pixels/rendering.h"

namespace stoker {
namespace {

TestImage random_byte_image(Rng& rng, int channels) {
  const Size size{rng.integer(1, 90), rng.integer(1, 24)};
  return random_image(rng, ImageType::of(size, channels, DType::uint8));
}

TEST(ExactKernels, GiveWhatTheDefinitionsGiveAlsoWhenFused) {
  for (int seed = 0; seed < 40 * kByteSteps; ++seed) {
    Rng rng(make_key(seed));
    const TestImage input = random_byte_image(rng, rng.chance(0.7) ? 3 : 1);
    Program program(input.type);
    const auto move_at_random = [&] {
      if (rng.chance(0.4)) program.crop(random_rect_within(rng, program.size()));
      if (rng.chance(0.4)) program.orient(random_orient(rng));
    };
    move_at_random();
    append_byte_step(rng, seed % kByteSteps, program);
    move_at_random();
    program.set_layout(rng.chance(0.5) ? Layout::nchw : Layout::nhwc);
    const TestImage expected = by_reference(program, input);
    const Program fused = fuse(program);
    on_every_target([&] {
      ASSERT_EQ(difference(by_renderer(fused, input, rng), expected).largest, 0) << "seed " << seed;
    });
  }
}

TEST(ExactKernels, AResizeReadsOnlyItsFootprint) {
  for (int seed = 0; seed < 300; ++seed) {
    Rng rng(make_key(seed));
    const TestImage input = random_byte_image(rng, 3);
    Program program(input.type);
    append_byte_step(rng, seed % 3, program);
    program.crop(random_rect_within(rng, program.size()));
    const Plan plan = plan_decoding(program, {}, Color::rgb, 0);
    Program cropping(input.type);
    cropping.crop(plan.decode.crop);
    ASSERT_EQ(by_renderer(plan.program, by_reference(cropping, input), rng).bytes,
              by_reference(program, input).bytes)
        << "seed " << seed;
  }
}

}  // namespace
}  // namespace stoker
