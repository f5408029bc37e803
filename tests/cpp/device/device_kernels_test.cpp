#include <gtest/gtest.h>

#include <cstring>
#include <set>

#include "device/emulated_gpu.h"
#include "image/codec/encode.h"
#include "image/cpu/rows.h"
#include "image/gpu/staging.h"
#include "pixels/rendering.h"

namespace stoker::device {
namespace {

class DeviceKernels : public testing::Test {
 protected:
  template <class Stage>
  TestImage run(const ImageType& type, const Stage& stage) {
    TestImage result(type);
    DeviceBatch batch(device_);
    stage(Destination{batch, 0, result.bytes.data()});
    batch.queue();
    batch.wait();
    return result;
  }

  TestImage by_device(const Program& program, const TestImage& input) {
    return run(program.output(), [&](const Destination& destination) {
      std::memcpy(stage_pixels(program, destination).data, input.bytes.data(), input.bytes.size());
    });
  }

  EmulatedGpu gpu_;
  Device device_{0, 1 << 20};
  Rng rng_{8};
};

TEST_F(DeviceKernels, DecodeJpegAsTheCpuDoes) {
  jpeg::BaselineDecoder indexer;
  Decoder decoder;
  for (int trial = 0; trial < 60; ++trial) {
    const Size size{rng_.integer(1, 150), rng_.integer(1, 60)};
    const int channels = trial % 5 == 0 ? 1 : 3;
    const JpegOptions options{rng_.integer(1, 2), rng_.integer(1, 2), false, rng_.chance(0.5),
                              rng_.chance(0.5) ? rng_.integer(1, 9) : 0};
    const TestImage noise = random_image(rng_, ImageType::of(size, channels, DType::uint8));
    const std::vector<uint8_t> file = encode_jpeg(noise.view(), rng_.integer(20, 100), options);
    const int reduction = 1 << (trial % 8 < 4 ? 0 : trial % 4);
    const DecodeRequest request{random_rect_within(rng_, reduced_size(size, reduction)), reduction,
                                trial % 10 == 0 ? Color::gray : Color::rgb};
    const Program program(
        ImageType::of(request.crop.size(), channels_of(request.color, 3), DType::uint8));

    TestImage expected(program.input());
    CopyingSink sink(expected.view());
    decoder.decode({file, probe(file), request, &sink});
    const TestImage decoded = run(program.input(), [&](const Destination& destination) {
      stage_jpeg(program, file, indexer.index(file).value(), request, destination);
    });
    ASSERT_EQ(decoded.bytes, expected.bytes) << "trial " << trial;
  }
}

// The primitives after these take only 8-bit images, and have a test of their own.
constexpr size_t kGeneralPrimitives = 16;

Primitive random_primitive(Rng& rng, size_t kind, Program& program) {
  const ImageType type = program.output();
  const Size size{rng.integer(1, 40), rng.integer(1, 70)};
  const auto amount = static_cast<float>(rng.uniform(0.2, 2));
  const std::array<Primitive, kGeneralPrimitives> all = {
      Crop{random_rect_within(rng, type.size)},
      Extend{{-3, -2, size.width, size.height}, random_border(rng, 5)},
      random_orient(rng),
      Resample{size, ResampleAxis::between(type.size.width, size.width),
               ResampleAxis::between(type.size.height, size.height),
               static_cast<Filter>(rng.below(6)), rng.chance(0.5)},
      Warp{random_matrix(rng, type.size), size, static_cast<Interpolation>(rng.below(3)),
           random_border(rng, 8)},
      Convert{DType::float32, type.white * amount, PerChannel::all(amount)},
      random_tone(rng, type),
      Saturate{amount, type.channels},
      Hsv{amount, amount, amount},
      Blur{{1, 2}, amount},
      Sharpen{amount},
      Paint{random_rect_within(rng, type.size), PerChannel::all(9), amount, 7, true, true},
      random_convolution(rng, program),
      Median{3},
      random_displacement(rng, program),
      random_paste(rng, program)};
  return all.at(kind);
}

TEST_F(DeviceKernels, RunEveryPrimitiveAsTheReferenceDoes) {
  constexpr size_t kKinds = kGeneralPrimitives;
  for (size_t trial = 0; trial < 16 * kKinds; ++trial) {
    const DType dtype =
        std::array{DType::uint8, DType::uint8, DType::uint16, DType::float32}[trial / kKinds % 4];
    const Size size{rng_.integer(3, 70), rng_.integer(3, 40)};
    const TestImage input =
        random_image(rng_, ImageType::of(size, rng_.chance(0.7) ? 3 : 4, dtype));
    Program program(input.type);
    program.append(random_primitive(rng_, trial % kKinds, program));
    program.set_layout(rng_.chance(0.5) ? Layout::nchw : Layout::nhwc);
    ASSERT_EQ(program.instructions().back().primitive.index(), trial % kKinds);
    const bool has_own_arithmetic =
        std::holds_alternative<Resample>(program.instructions()[0].primitive);
    const double allowed = has_own_arithmetic && is_rgb8(input.type) ? 2 : 1e-5;
    ASSERT_LE(difference(by_device(program, input), by_reference(program, input)).largest, allowed)
        << "trial " << trial;
  }
}

TEST_F(DeviceKernels, RunTheEightBitPrimitivesAsTheReferenceDoes) {
  std::set<size_t> seen;
  for (int trial = 0; trial < 12 * kByteSteps; ++trial) {
    const Size size{rng_.integer(3, 70), rng_.integer(3, 20)};
    const TestImage input =
        random_image(rng_, ImageType::of(size, trial % 4 == 0 ? 1 : 3, DType::uint8));
    Program program(input.type);
    append_byte_step(rng_, trial % kByteSteps, program);
    seen.insert(program.instructions().back().primitive.index());
    if (!suits_device(program, 0)) continue;
    ASSERT_EQ(by_device(program, input).bytes, by_reference(program, input).bytes)
        << "trial " << trial;
  }
  for (size_t kind = kGeneralPrimitives; kind < std::variant_size_v<Primitive>; ++kind) {
    EXPECT_TRUE(seen.contains(kind)) << "no test has primitive " << kind;
  }
}

TEST_F(DeviceKernels, ResizeWithinALevelOfTheCpusKernels) {
  for (int trial = 0; trial < 36; ++trial) {
    const Size size{rng_.integer(20, 200), rng_.integer(20, 100)};
    const TestImage input = random_image(rng_, ImageType::of(size, 3, DType::uint8));
    Program program(input.type);
    program.resize({64, 48}, static_cast<Filter>(trial % 6), trial < 24);
    const auto found = difference(by_device(program, input), by_renderer(program, input, rng_));
    ASSERT_LE(found.largest, 1) << "trial " << trial;
    ASSERT_LT(found.mean, 0.03) << "trial " << trial;
  }
}

TEST_F(DeviceKernels, ResizingHalfAPixelOffWouldFail) {
  const TestImage input = random_image(rng_, ImageType::of({60, 60}, 3, DType::uint8));
  Resample resample{{40, 40}, ResampleAxis::between(60, 40), ResampleAxis::between(60, 40)};
  Program right(input.type);
  Program shifted(input.type);
  right.append(resample);
  resample.x.origin = 0.5;
  shifted.append(resample);
  EXPECT_GT(difference(by_device(shifted, input), by_reference(right, input)).largest, 2);
}

TEST_F(DeviceKernels, RunChainsOfInstructions) {
  for (int trial = 0; trial < 30; ++trial) {
    const TestImage input = random_image(rng_, ImageType::of({33, 21}, 3, DType::uint8));
    Program program(input.type);
    for (int i = 0; i < trial % 6; ++i) {
      const size_t kind = std::array<size_t, 5>{1, 2, 4, 6, 6}[rng_.below(5)];
      program.append(random_primitive(rng_, kind, program));
    }
    ASSERT_EQ(by_device(program, input).bytes, by_reference(program, input).bytes)
        << "trial " << trial;
  }
}

TEST_F(DeviceKernels, ShareASmallWorkspaceInTurns) {
  Device device(0, 9 << 20);
  const ImageType type = ImageType::of({1 << 10, 1 << 10}, 3, DType::uint8);
  Program program(type);
  program.crop({5, 7, 1, 1});
  std::array<std::byte, 15> pixels{};
  DeviceBatch batch(device);
  for (int row = 0; row < 5; ++row) {
    std::memset(stage_pixels(program, {batch, row, pixels.data() + ptrdiff_t{3} * row}).data,
                row + 1, type.bytes());
  }
  batch.queue();
  for (size_t i = 0; i < pixels.size(); ++i) EXPECT_EQ(static_cast<size_t>(pixels[i]), i / 3 + 1);
}

}  // namespace
}  // namespace stoker::device
