#include "image/program/planner.h"

#include "pixels/rendering.h"
#include "support/errors.h"

namespace stoker {
namespace {

constexpr int kChains = 300;

void append_exact_instruction(Rng& rng, Program& program) {
  const Size size = program.size();
  switch (rng.below(7)) {
    case 0:
      return program.crop(random_rect_within(rng, size));
    case 1:
      return program.crop({rng.integer(-5, 5), rng.integer(-5, 5), size.width + 3, size.height + 1},
                          random_border(rng, 5));
    case 2:
      return program.resize({rng.integer(1, 30), rng.integer(1, 30)}, Filter::nearest,
                            rng.chance(0.5));
    case 3:
      return program.append(
          Warp{random_matrix(rng, size), size, Interpolation::nearest, random_border(rng, 8)});
    case 4:
      return program.append(random_tone(rng, program.output()));
    default:
      return program.orient(random_orient(rng));
  }
}

// What a decoder gives for a request at full size.
TestImage decoded_part(const TestImage& file, Rect area) {
  Program crop(file.type);
  crop.crop(area);
  return by_reference(crop, file);
}

TEST(Planner, KeepsEveryPixelOfChainsThatDoNotInterpolate) {
  for (int seed = 0; seed < kChains; ++seed) {
    Rng rng(make_key(seed));
    const TestImage input = random_image(rng, ImageType::of({23, 17}, 3, DType::uint8));
    Program program(input.type);
    for (int i = rng.integer(1, 6); i > 0; --i) append_exact_instruction(rng, program);
    const TestImage expected = by_reference(program, input);
    const Plan plan = plan_decoding(program, {}, Color::rgb, 2);
    const TestImage part = decoded_part(input, plan.decode.crop);
    ASSERT_EQ(difference(by_renderer(fuse(program), input, rng), expected).largest, 0) << seed;
    ASSERT_EQ(difference(by_renderer(plan.program, part, rng), expected).largest, 0) << seed;
  }
}

TEST(Planner, FoldsCropsAndTurnsIntoOneResize) {
  for (int seed = 0; seed < kChains; ++seed) {
    Rng rng(make_key(seed));
    const TestImage input = random_image(rng, ImageType::of({31, 22}, 3, DType::uint8));
    Program program(input.type);
    program.apply_orientation(rng.integer(1, 8));
    program.crop(random_rect_within(rng, program.size()));
    const auto filter = static_cast<Filter>(rng.below(6));
    program.resize({rng.integer(1, 20), rng.integer(1, 20)}, filter, rng.chance(0.5));
    program.convert({.white = 255});
    program.orient(random_orient(rng));
    program.crop(random_rect_within(rng, program.size()));
    const Plan plan = plan_decoding(program, {}, Color::rgb, 2);
    ASSERT_LE(plan.program.instructions().size(), overshoots(filter) ? 5U : 3U);
    const TestImage found = by_renderer(plan.program, decoded_part(input, plan.decode.crop), rng);
    ASSERT_LE(difference(found, by_reference(program, input)).largest, 2) << seed;
  }
}

TEST(Planner, DecodesOnlyWhatACentreCropKeepsOfAResize) {
  Program program(ImageType::of({500, 375}, 3, DType::uint8));
  program.resize({341, 256}, Filter::bilinear, true);
  program.crop({58, 16, 224, 224});
  const Plan plan = plan_decoding(program, {.max_reduction = 8}, Color::rgb, 2);
  EXPECT_EQ(plan.decode.crop, (Rect{84, 23, 330, 329}));
  EXPECT_EQ(plan.decode.reduction, 1);
  EXPECT_EQ(plan.program.instructions().size(), 1U);
}

TEST(Planner, DecodesOnlyWhatAWarpReads) {
  int narrowed = 0;
  for (int seed = 0; seed < kChains; ++seed) {
    Rng rng(make_key(seed));
    const TestImage input = random_image(rng, ImageType::of({41, 37}, 3, DType::uint8));
    Program program(input.type);
    if (rng.chance(0.5)) program.resize({33, 45}, Filter::nearest, false);
    const Matrix shift = Matrix::translation(rng.uniform(-50, 50), rng.uniform(-50, 50));
    program.append(Warp{shift * Matrix::rotation(rng.uniform(-180, 180)),
                        {rng.integer(1, 30), rng.integer(1, 30)},
                        rng.chance(0.5) ? Interpolation::bilinear : Interpolation::bicubic,
                        random_border(rng, 3)});
    program.convert({.white = 255});
    const Plan plan = plan_decoding(program, {}, Color::rgb, 2);
    narrowed += plan.decode.crop.size().area() < input.type.size.area() / 2 ? 1 : 0;
    const TestImage found = by_renderer(plan.program, decoded_part(input, plan.decode.crop), rng);
    ASSERT_LE(difference(found, by_reference(program, input)).largest, 1) << seed;
  }
  EXPECT_GT(narrowed, kChains / 2);
}

int reduction_for(int side, bool antialias, double margin, uint8_t max_reduction = 8) {
  Program program(ImageType::of({4000, side}, 3, DType::uint8));
  program.resize({100, 100}, Filter::bilinear, antialias);
  return plan_decoding(program, {.max_reduction = max_reduction}, Color::rgb, margin)
      .decode.reduction;
}

TEST(Planner, ReducesWhileTheMarginRemainsOnBothAxes) {
  EXPECT_EQ(reduction_for(399, true, 2), 1);
  EXPECT_EQ(reduction_for(400, true, 2), 2);
  EXPECT_EQ(reduction_for(400, true, 1), 4);
  EXPECT_EQ(reduction_for(4000, true, 2), 8);
  EXPECT_EQ(reduction_for(4000, true, 2, 1), 1);
  EXPECT_EQ(reduction_for(4000, true, 0), 1);
  EXPECT_EQ(reduction_for(4000, false, 2), 1);
}

// Each pixel holds the position of its centre at full size, so a shift shows as itself.
TestImage positions(Rect area, int reduction) {
  TestImage image(ImageType::of(area.size(), 2, DType::float32));
  for (int y = 0; y < area.height; ++y) {
    auto* row = image.view().row<float>(y);
    for (int x = 0; x < area.width; ++x) {
      row[2 * x] = (static_cast<float>(area.x + x) + 0.5F) * static_cast<float>(reduction);
      row[2 * x + 1] = (static_cast<float>(area.y + y) + 0.5F) * static_cast<float>(reduction);
    }
  }
  return image;
}

TEST(Planner, KeepsPositionsWhenItReduces) {
  const TestImage whole = positions({0, 0, 203, 197}, 1);
  for (int orientation = 1; orientation <= 8; ++orientation) {
    Program program(whole.type);
    program.apply_orientation(orientation);
    program.crop({7, 13, 170, 171});
    program.resize({9, 10}, Filter::bilinear, true);
    program.crop({1, 1, 7, 8});
    const Plan plan = plan_decoding(program, {.max_reduction = 8}, Color::rgb, 2);
    ASSERT_EQ(plan.decode.reduction, 8);
    const TestImage found = by_reference(plan.program, positions(plan.decode.crop, 8));
    // A few taps of a triangle have their weight up to a twentieth of a pixel from its middle.
    EXPECT_LT(difference(found, by_reference(program, whole)).largest, 0.4) << orientation;
  }
}

TEST(Planner, MergesConversionsAndWarpsStraightFromBytes) {
  Rng rng(3);
  const TestImage input = random_image(rng, ImageType::of({20, 12}, 3, DType::uint8));
  Program program(input.type);
  program.convert({.white = 255});
  program.append(Warp{Matrix::rotation(10).about(centre_of(program.size())), program.size()});
  program.convert({.scale = PerChannel::all(1.0F / 255)});
  program.orient({.flip_x = true});
  program.convert({.scale = PerChannel::all(2), .offset = PerChannel::all(-1)});
  const Program fused = fuse(program);
  EXPECT_EQ(fused.instructions().size(), 2U);
  EXPECT_LT(difference(by_renderer(fused, input, rng), by_reference(program, input)).largest, 1e-4);
}

TEST(Program, RefusesImagesThatNoPrimitiveTakes) {
  const auto flip = [](ImageType type) {
    return [type] { Program(type).orient({.flip_x = true}); };
  };
  EXPECT_TRUE(
      fails_with(ErrorKind::shape, "complex64", flip(ImageType::of({2, 2}, 1, DType::complex64))));
  EXPECT_TRUE(
      fails_with(ErrorKind::shape, "0x2 pixels", flip(ImageType::of({0, 2}, 1, DType::uint8))));
  EXPECT_TRUE(fails_with(ErrorKind::shape, "65535x65535", [] {
    Program(ImageType::of({2, 2}, 1, DType::uint8)).resize({65535, 65535}, Filter::nearest, true);
  }));
}

}  // namespace
}  // namespace stoker
