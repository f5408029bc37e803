#include "pixels/rendering.h"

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
