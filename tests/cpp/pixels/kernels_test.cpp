// Each primitive on the kernels of every target, against its definition.
#include <set>

#include "image/kernel/resample.h"
#include "image/program/planner.h"
#include "pixels/rendering.h"

namespace stoker {
namespace {

constexpr int kCasesPerPrimitive = 160;

struct Allowance {
  double levels = 0;  // of an integer type
  double share = 0;   // of white, for floats
  double mean = 0;    // levels, on average over the 8-bit cases
};

void expect_like_definition(Allowance allowance, const std::function<void(Rng&, Program&)>& plan) {
  struct Case {
    TestImage input;
    Program program;
    TestImage expected;
  };
  std::vector<Case> cases;
  for (int seed = 0; seed < kCasesPerPrimitive; ++seed) {
    Rng rng(make_key(seed));
    TestImage input = random_image(rng);
    Program program(input.type);
    if (rng.chance(0.3)) program.crop(random_rect_within(rng, program.size()));
    plan(rng, program);
    program.set_layout(rng.chance(0.3) ? Layout::nchw : Layout::nhwc);
    TestImage expected = by_reference(program, input);
    cases.push_back({std::move(input), std::move(program), std::move(expected)});
  }
  on_every_target([&] {
    double total = 0;
    int counted = 0;
    for (size_t seed = 0; seed < cases.size(); ++seed) {
      const Case& each = cases[seed];
      Rng rng(seed);
      const Difference found =
          difference(by_renderer(each.program, each.input, rng), each.expected);
      const ImageType& type = each.expected.type;
      const double share = allowance.share * each.input.type.white;
      ASSERT_LE(found.largest, is_floating(type.dtype) ? share : allowance.levels)
          << "case " << seed;
      if (type.dtype == DType::uint8) total += found.mean, ++counted;
    }
    EXPECT_LE(total, allowance.mean * counted);
  });
}

TEST(Kernels, CopyAndChangeLayoutExactly) {
  expect_like_definition({}, [](Rng& /*rng*/, Program& /*program*/) {});
}

TEST(Kernels, OrientExactly) {
  expect_like_definition({},
                         [](Rng& rng, Program& program) { program.orient(random_orient(rng)); });
}

TEST(Kernels, ExtendExactly) {
  expect_like_definition({}, [](Rng& rng, Program& program) {
    program.crop(
        {rng.integer(-30, 20), rng.integer(-20, 10), rng.integer(1, 60), rng.integer(1, 40)},
        random_border(rng, 5));
  });
}

TEST(Kernels, Convolve) {
  expect_like_definition({1, 1e-5, 0.01}, [](Rng& rng, Program& program) {
    program.append(random_convolution(rng, program));
  });
}

TEST(Kernels, MedianExactly) {
  expect_like_definition(
      {}, [](Rng& rng, Program& program) { program.append(Median{1 + 2 * rng.integer(0, 2)}); });
}

TEST(Kernels, Displace) {
  expect_like_definition({1, 1e-4, 0.01}, [](Rng& rng, Program& program) {
    program.append(random_displacement(rng, program));
  });
}

TEST(Kernels, PasteExactly) {
  expect_like_definition({}, [](Rng& rng, Program& program) {
    program.append(random_paste(rng, program));
    if (rng.chance(0.5)) program.orient(random_orient(rng));
  });
}

TEST(Kernels, Resample) {
  expect_like_definition({2, 1e-5, 0.05}, [](Rng& rng, Program& program) {
    const Size size{rng.integer(1, 30), rng.integer(1, 16)};
    const auto filter = static_cast<Filter>(rng.below(6));
    program.resize(size, filter, rng.chance(0.6));
  });
}

TEST(Kernels, BilinearResizeAtTheScalesWherePairsOfTapsMoveApart) {
  expect_like_definition({2, 1e-5, 0.05}, [](Rng& rng, Program& program) {
    const auto width = static_cast<int>(program.size().width / rng.uniform(1, 2.1));
    program.resize({width + 1, rng.integer(1, 16)}, Filter::bilinear, true);
  });
}

TEST(Kernels, ResampleIntoABatchPastTheCache) {
  Rng rng(4);
  const TestImage input = random_image(rng, ImageType::of({170, 140}, 3, DType::uint8));
  Program program(input.type);
  program.resize({149, 151}, Filter::bilinear, true);
  on_every_target([&] {
    const TestImage resized = by_renderer(program, input, rng);
    for (const Layout layout : {Layout::nhwc, Layout::nchw}) {
      Program both = program;
      Program alone(resized.type);
      for (Program* each : {&both, &alone}) {
        each->convert({.scale = {{0.5F, 2, 4}}, .offset = {{1, 2, 3}}});
        each->set_layout(layout);
      }
      EXPECT_EQ(difference(by_renderer(both, input, rng), by_reference(alone, resized)).largest, 0);
    }
  });
}

TEST(Kernels, NearestRowsOfAnyWidthGoIntoABatchPastTheCache) {
  for (int seed = 0; seed < 24; ++seed) {
    Rng rng(make_key(seed));
    const int width = seed % 4 == 0 ? rng.integer(1, 20) : rng.integer(21, 200);
    const int channels = rng.chance(0.7) ? 3 : 1;
    const Size size{rng.integer(1, 3 * width), 50};
    const TestImage input = random_image(rng, ImageType::of(size, channels, DType::uint8));
    Program program(input.type);
    program.resize({width, 70000 / (width * channels) % 65000 + 1}, Filter::nearest, false);
    program.orient({.flip_x = rng.chance(0.5), .flip_y = rng.chance(0.3)});
    program.convert({.scale = {{0.5F, 2, 4}}, .offset = {{1, 2, 3}}});
    const TestImage expected = by_reference(program, input);
    on_every_target([&] {
      EXPECT_EQ(difference(by_renderer(fuse(program), input, rng), expected).largest, 0) << seed;
    });
  }
}

TEST(Kernels, EachTargetHasItsOwn) {
  std::set<const void*> tables;
  size_t targets = 0;
  on_every_target([&] { tables.insert(resample_kernels()), ++targets; });
  EXPECT_EQ(tables.size(), targets);
}

TEST(Kernels, ResampleWithMoreTapsThanFixedPointTakes) {
  Rng rng(1);
  const TestImage input = random_image(rng, ImageType::of({150, 400}, 3, DType::uint8));
  Program program(input.type);
  program.resize({2, 3}, Filter::bilinear, true);
  const TestImage expected = by_reference(program, input);
  on_every_target(
      [&] { EXPECT_LE(difference(by_renderer(program, input, rng), expected).largest, 1); });
}

TEST(Kernels, Warp) {
  expect_like_definition({1, 1e-4, 0.01}, [](Rng& rng, Program& program) {
    program.append(Warp{random_matrix(rng, program.size()),
                        {rng.integer(1, 40), rng.integer(1, 20)},
                        static_cast<Interpolation>(rng.below(3)),
                        random_border(rng, 8),
                        rng.chance(0.3)});
  });
}

TEST(Kernels, BicubicWarpOfRgbBytes) {
  expect_like_definition({1, 0, 0.01}, [](Rng& rng, Program& program) {
    if (is_floating(program.output().dtype))
      program.convert({DType::uint8, 255, PerChannel::all(255)});
    program.append(Warp{random_matrix(rng, program.size()),
                        {rng.integer(1, 40), rng.integer(1, 20)},
                        Interpolation::bicubic,
                        random_border(rng, 8)});
  });
}

TEST(Kernels, WarpOfAResizeThatIsMadeInsideItsBorder) {
  expect_like_definition({1, 1e-4, 0.01}, [](Rng& rng, Program& program) {
    program.resize({rng.integer(1, 40), rng.integer(1, 20)}, Filter::nearest, false);
    program.append(Warp{random_matrix(rng, program.size()),
                        {rng.integer(1, 40), rng.integer(1, 20)},
                        static_cast<Interpolation>(rng.below(3)),
                        random_border(rng, 8)});
  });
}

TEST(Kernels, WarpExactlyWherePositionsFallOnPixelsAndEdges) {
  expect_like_definition({}, [](Rng& rng, Program& program) {
    const double unit = rng.chance(0.5) ? 0.5 : 1;
    const Matrix shift =
        Matrix::affine(1, 0, unit * rng.integer(-50, 50), 0, -1, unit * rng.integer(-9, 9));
    program.append(Warp{shift, {60, 30}, Interpolation::nearest, random_border(rng, 8)});
  });
}

TEST(Kernels, WarpByAMatrixThatDividesByZero) {
  expect_like_definition({1, 1e-4, 0.01}, [](Rng& rng, Program& program) {
    Matrix matrix;
    matrix.m[2][2] = 0;
    if (rng.chance(0.5)) matrix.m[0][0] = 1e308;
    program.append(Warp{matrix, {9, 3}, Interpolation::bilinear, random_border(rng, 2)});
  });
}

TEST(Kernels, Convert) {
  constexpr std::array kTypes = {DType::uint8, DType::uint16, DType::float32, DType::float16,
                                 DType::bfloat16};
  // With few bits in the factors, it makes no difference whether a target rounds the product.
  expect_like_definition({}, [&](Rng& rng, Program& program) {
    Convert convert{kTypes[static_cast<size_t>(rng.below(5))]};
    for (int c = 0; c < kMaxChannels; ++c) {
      convert.scale[c] = std::ldexp(1.0F, rng.integer(-6, -1));
      convert.offset[c] = static_cast<float>(rng.integer(-99, 99)) / 32;
    }
    program.append(convert);
    if (rng.chance(0.3)) program.orient(random_orient(rng));
  });
}

TEST(Kernels, ChainsOfTablesExactly) {
  expect_like_definition({}, [](Rng& rng, Program& program) {
    if (is_floating(program.output().dtype))
      program.convert({DType::uint8, 255, PerChannel::all(255)});
    for (int i = rng.integer(1, 4); i > 0; --i) program.append(random_tone(rng, program.output()));
  });
}

TEST(Kernels, CurvesOnFloats) {
  expect_like_definition({0, 1e-5}, [](Rng& rng, Program& program) {
    program.convert({.white = program.output().white});
    program.append(random_tone(rng, program.output()));
  });
}

TEST(Kernels, GrayExactly) {
  expect_like_definition({0, 1e-6}, [](Rng& rng, Program& program) {
    program.append(Saturate{0, rng.chance(0.5) ? 1 : 3});
  });
}

TEST(Kernels, Saturate) {
  expect_like_definition({1, 1e-4, 0.01}, [](Rng& rng, Program& program) {
    const auto factor = static_cast<float>(rng.uniform(0, rng.chance(0.8) ? 2 : kMaxBlendFactor));
    program.append(Saturate{factor, program.output().channels});
  });
}

TEST(Kernels, Hsv) {
  expect_like_definition({1, 1e-5, 0.01}, [](Rng& rng, Program& program) {
    const Hsv hsv{static_cast<float>(rng.uniform(-0.5, 0.5)),
                  static_cast<float>(rng.chance(0.5) ? 1 : rng.uniform(0, 4))};
    if (program.output().channels >= 3) program.append(hsv);
  });
}

// On bytes, a gain is applied with 5 bits of fraction, so more results round the other way.
TEST(Kernels, HsvWithGain) {
  expect_like_definition({1, 1e-5, 0.03}, [](Rng& rng, Program& program) {
    const Hsv hsv{static_cast<float>(rng.uniform(-0.5, 0.5)), static_cast<float>(rng.uniform(0, 3)),
                  static_cast<float>(rng.uniform(0, 2))};
    if (program.output().channels >= 3) program.append(hsv);
  });
}

TEST(Kernels, Blur) {
  expect_like_definition({1, 1e-5, 0.03}, [](Rng& rng, Program& program) {
    const Size radius{rng.chance(0.03) ? 33 : rng.integer(0, 3), rng.integer(0, 3)};
    program.append(Blur{radius, static_cast<float>(rng.uniform(0.1, 3))});
  });
}

TEST(Kernels, Sharpen) {
  expect_like_definition({1, 1e-6, 0.01}, [](Rng& rng, Program& program) {
    program.append(
        Sharpen{static_cast<float>(rng.uniform(0, rng.chance(0.8) ? 2 : kMaxBlendFactor))});
  });
}

TEST(Kernels, Paint) {
  expect_like_definition({1, 1e-5, 0.01}, [](Rng& rng, Program& program) {
    const float sigma = rng.chance(0.5) ? 0 : program.output().white / 10;
    program.append(Paint{random_rect_within(rng, program.size()), random_border(rng, 1).fill, sigma,
                         static_cast<uint32_t>(rng.bits()), rng.chance(0.3), rng.chance(0.3)});
    if (rng.chance(0.3)) program.orient(random_orient(rng));
  });
}

TEST(Kernels, TheAllowanceRejectsHalfAPixel) {
  Rng rng(2);
  const TestImage input = random_image(rng, ImageType::of({40, 30}, 3, DType::uint8));
  Program straight(input.type);
  straight.resize({24, 20}, Filter::bilinear, true);
  auto shifted = std::get<Resample>(straight.instructions().front().primitive);
  shifted.x.origin = 0.5;
  Program off(input.type);
  off.append(shifted);
  EXPECT_GT(difference(by_renderer(off, input, rng), by_reference(straight, input)).mean, 2);
}

}  // namespace
}  // namespace stoker
