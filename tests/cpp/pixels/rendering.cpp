#include "pixels/rendering.h"

#include <array>

#include <hwy/targets.h>

#include <array>
#include <cstring>

#include "image/cpu/reference.h"
#include "image/cpu/renderer.h"

namespace stoker {

TestImage random_image(Rng& rng, const ImageType& type) {
  TestImage image(type);
  const double low = rng.chance(0.5) ? 0 : rng.uniform(0, 0.4);
  const double high = rng.chance(0.5) ? 1 : rng.uniform(0.6, 1);
  for (int64_t i = 0; i < type.size.area() * type.channels; ++i) {
    store_element(image.bytes.data(), type.dtype, i,
                  static_cast<float>(rng.uniform(low, high) * type.white));
  }
  return image;
}

TestImage random_image(Rng& rng, int largest_side) {
  constexpr std::array kChannels = {1, 1, 2, 3, 3, 4, 5, 16};
  constexpr std::array kTypes = {DType::uint8,   DType::uint8,   DType::uint16,
                                 DType::float32, DType::float32, DType::int32};
  const auto pick = [&](const auto& choices) {
    return choices[static_cast<size_t>(rng.below(static_cast<int64_t>(choices.size())))];
  };
  const Size size{rng.integer(1, largest_side), rng.integer(1, largest_side / 2)};
  if (rng.chance(0.5)) return random_image(rng, ImageType::of(size, 3, DType::uint8));
  const int channels = pick(kChannels);
  return random_image(rng, ImageType::of(size, channels, pick(kTypes)));
}

Rect random_rect_within(Rng& rng, Size size) {
  const Size part{rng.integer(1, size.width), rng.integer(1, size.height)};
  return {rng.integer(0, size.width - part.width), rng.integer(0, size.height - part.height),
          part.width, part.height};
}

Orient random_orient(Rng& rng) { return {rng.chance(0.5), rng.chance(0.5), rng.chance(0.5)}; }

Border random_border(Rng& rng, int modes) {
  Border border{static_cast<BorderMode>(rng.below(modes))};
  const float fraction = rng.chance(0.2) ? 0.25F : 0;
  for (float& value : border.fill.values) value = static_cast<float>(rng.below(2)) + fraction;
  return border;
}

Matrix random_matrix(Rng& rng, Size size) {
  Matrix matrix = Matrix::affine(rng.uniform(-2, 2), rng.uniform(-1, 1), rng.uniform(-9, 9),
                                 rng.uniform(-1, 1), rng.uniform(-2, 2), rng.uniform(-9, 9));
  if (rng.chance(0.25)) matrix.m[2][0] = rng.uniform(-0.02, 0.02);
  return matrix.about(centre_of(size));
}

Tone random_tone(Rng& rng, const ImageType& type) {
  Tone tone{static_cast<Curve>(rng.integer(0, static_cast<int>(Curve::shift)))};
  tone.threshold = static_cast<float>(rng.uniform()) * type.white;
  tone.amount = static_cast<float>(rng.uniform(0.1, 2));
  if (tone.curve == Curve::posterize) tone.amount = static_cast<float>(rng.integer(0, 8));
  if (tone.curve == Curve::add || tone.curve == Curve::solarize_add || tone.curve == Curve::shift) {
    tone.amount = (tone.amount - 1) * type.white / 3;
  }
  return tone;
}

Attachment random_floats(Rng& rng, Program& program, int64_t count, double low, double high) {
  std::vector<float> values(count);
  for (float& value : values) value = static_cast<float>(rng.uniform(low, high));
  return program.attach(values);
}

Convolve random_convolution(Rng& rng, Program& program) {
  const Size kernel{rng.integer(1, 6), rng.integer(1, 5)};
  return {random_floats(rng, program, kernel.area() + 1, -0.1, 0.3),
          kernel,
          rng.chance(0.5),
          random_border(rng, 5),
          program.output().white * static_cast<float>(rng.uniform(0, 0.1)),
          rng.chance(0.3)};
}

Displace random_displacement(Rng& rng, Program& program) {
  const Size grid = rng.chance(0.3) ? program.size() : Size{rng.integer(1, 6), rng.integer(1, 6)};
  return {random_floats(rng, program, 2 * grid.area(), -9, 9), grid,
          static_cast<Interpolation>(rng.below(3)), random_border(rng, 8)};
}

Paste random_paste(Rng& rng, Program& program) {
  const ImageType type = program.output();
  const Rect area = random_rect_within(rng, type.size);
  return {area, random_floats(rng, program, area.size().area() * type.channels, 0, type.white)};
}

void append_byte_step(Rng& rng, int kind, Program& program) {
  const ImageType type = program.output();
  const Size size{rng.chance(0.2) ? type.size.width : rng.integer(1, 50),
                  rng.chance(0.2) ? type.size.height : rng.integer(1, 20)};
  const auto factor = static_cast<float>(rng.uniform(0, 2));
  Resample resample{size, ResampleAxis::between(type.size.width, size.width),
                    ResampleAxis::between(type.size.height, size.height)};
  if (kind < 3) {
    resample.arithmetic =
        std::array{Arithmetic::pillow, Arithmetic::torch, Arithmetic::opencv}[kind];
    if (kind == 0) resample.filter = static_cast<Filter>(rng.integer(1, 5));
    if (kind == 1) resample.x.weight_bits = resample.y.weight_bits = 14;
    resample.antialias = kind == 0 || (kind == 1 && rng.chance(0.5));
    return program.append(resample);
  }
  const DType looked_up = std::array{DType::uint8, DType::float32, DType::bfloat16}[rng.below(3)];
  const auto space = static_cast<ChangeColorSpace::Space>(rng.below(3));
  // OpenCV's hue ends at 179, so only an image that came from RGB may go back.
  if (kind == 3 && type.channels == 3) program.append(ChangeColorSpace::of(space, false));
  const std::array<Primitive, kByteSteps - 3> others = {
      type.channels == 3 ? Primitive(ChangeColorSpace::of(space, true)) : Median{},
      Lookup{random_floats(rng, program, int64_t{type.channels} * Lookup::kEntries, 0, 255),
             looked_up},
      PillowWarp{random_matrix(rng, type.size), size, static_cast<Interpolation>(rng.below(3)),
                 PerChannel::all(7)},
      GrayBlend{static_cast<Library>(rng.below(4)), factor, type.channels, rng.chance(0.5)},
      GrayBlend{static_cast<Library>(rng.below(4)), 0, 4 - type.channels},
      TorchWarp{Matrix::scaling(0.05, 0.1) * random_matrix(rng, type.size), size, rng.chance(0.5),
                rng.chance(0.5), rng.chance(0.5), rng.chance(0.5), PerChannel::all(7)},
      type.channels == 3 ? Primitive(TorchHue{(factor - 1) / 2, rng.chance(0.5)}) : Median{},
      type.channels == 3 ? Primitive(PermuteChannels{{2, rng.integer(0, 2), 0}}) : Median{},
      BoxBlur::of(2 * factor, rng.chance(0.5)),
      Sharpen{factor, true, static_cast<Library>(rng.below(4))},
      Tone{rng.chance(0.5) ? Curve::torch_autocontrast : Curve::torch_v2_autocontrast},
      Clahe{{rng.integer(1, 4), rng.integer(1, 4)}, 4 * factor}};
  program.append(others.at(kind - 3));
}

TestImage by_reference(const Program& program, const TestImage& input) {
  TestImage result(program.output());
  run_reference(program, input.view(), result.bytes.data());
  return result;
}

TestImage by_renderer(const Program& program, const TestImage& input, Rng& rng) {
  static Renderer renderer;  // reused, as a worker's is
  TestImage result(program.output());
  renderer.start(program, result.bytes.data());
  const ImageView whole = input.view();
  const auto feed = [&](const ImageView& image, int rows) {
    for (int y = 0; y < rows;) {
      const int height = std::min(rows - y, rng.chance(0.3) ? rows : rng.integer(1, 9));
      TestImage strip(result_type(Crop{{0, y, image.size.width, height}}, input.type));
      std::memcpy(strip.bytes.data(), image.row(y), strip.bytes.size());
      renderer.accept(strip.view(), y);
      y += height;
    }
  };
  // As when a decoder gives up part of the way, and another starts again.
  if (rng.chance(0.2)) feed(TestImage(input.type).view(), rng.integer(0, whole.size.height));
  feed(whole, whole.size.height);
  return result;
}

Difference difference(const TestImage& first, const TestImage& second) {
  EXPECT_TRUE(first.type == second.type);
  if (first.type != second.type) return {INFINITY, INFINITY};
  const int64_t count = first.type.size.area() * first.type.channels;
  Difference result;
  for (int64_t i = 0; i < count; ++i) {
    const double gap = std::fabs(load_element(first.bytes.data(), first.type.dtype, i) -
                                 load_element(second.bytes.data(), first.type.dtype, i));
    result.largest = std::isnan(gap) ? INFINITY : std::max(result.largest, gap);
    result.mean += gap / static_cast<double>(count);
  }
  return result;
}

void on_every_target(const std::function<void()>& check) {
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    SCOPED_TRACE(hwy::TargetName(target));
    hwy::SetSupportedTargetsForTest(target);
    check();
  }
  hwy::SetSupportedTargetsForTest(0);
}

}  // namespace stoker
