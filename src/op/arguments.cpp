#include "op/arguments.h"

#include <algorithm>
#include <array>

namespace stoker {
namespace {

constexpr std::array kPixelTypes = {DType::uint8, DType::uint16, DType::float32, DType::float16,
                                    DType::bfloat16};
constexpr size_t kFirstFloatType = 2;

int centred_offset(int length, int image) {
  return length <= image ? round_to_even((image - length) / 2.0) : (image - length) / 2;
}

}  // namespace

DType dtype_of(PixelType type) { return kPixelTypes[static_cast<size_t>(type)]; }
DType dtype_of(FloatType type) { return kPixelTypes[kFirstFloatType + static_cast<size_t>(type)]; }

void ChannelValues::check(int channels, std::string_view argument) const {
  if (values.size() == 1 || std::ssize(values) == channels) return;
  fail(ErrorKind::shape, "{} has {} values, but the image has {} channel{}.", argument,
       values.size(), channels, channels == 1 ? "" : "s");
}

PerChannel ChannelValues::for_image(Program& program, std::string_view argument) const {
  check(program.output().channels, argument);
  return program.per_channel(values);
}

bool Argument<ChannelValues>::parse(const Value& value, ChannelValues& target) {
  return Argument<std::vector<double>>::parse(value, target.values) && !target.values.empty();
}
Value Argument<ChannelValues>::dump(const ChannelValues& source) {
  if (source.values.size() == 1) return source.values.front();
  return Argument<std::vector<double>>::dump(source.values);
}

bool Argument<Point>::parse(const Value& value, Point& target) {
  std::vector<double> numbers;
  if (!Argument<std::vector<double>>::parse(value, numbers)) return false;
  if (numbers.empty() || numbers.size() > 2) return false;
  target = {numbers.front(), numbers.back()};
  return true;
}
Value Argument<Point>::dump(const Point& source) { return List{source.x, source.y}; }

bool Argument<Spread>::parse(const Value& value, Spread& target) {
  target.symmetric = items_of(value).size() == 1;
  return Argument<Interval>::parse(value, target.interval) &&
         (!target.symmetric || target.interval.high >= 0);
}
Value Argument<Spread>::dump(const Spread& source) {
  return source.symmetric ? Value(source.interval.high) : Argument<Interval>::dump(source.interval);
}

bool Argument<Margins>::parse(const Value& value, Margins& target) {
  std::vector<int> sides;
  if (!Argument<std::vector<int>>::parse(value, sides)) return false;
  const size_t count = sides.size();
  if (count != 1 && count != 2 && count != 4) return false;
  target = {sides[0], sides[1 % count], sides[2 % count], sides[3 % count]};
  return true;
}
Value Argument<Margins>::dump(const Margins& source) {
  if (source.left == source.top && source.top == source.right && source.right == source.bottom) {
    return source.left;
  }
  return List{source.left, source.top, source.right, source.bottom};
}

void Resizing::declare(Parameters& parameters) {
  declare_interpolation(parameters);
  declare_antialias(parameters);
}

void Resizing::declare_interpolation(Parameters& parameters) {
  parameters.optional("interpolation", filter, "The filter.");
}

void Resizing::declare_antialias(Parameters& parameters) {
  parameters.optional("antialias", antialias,
                      "Widen the filter when shrinking, as Pillow does. Otherwise the result is "
                      "that of tf.image.resize.");
}

void Padding::declare(Parameters& parameters) {
  parameters.optional("fill", fill, "The value of constant padding.");
  parameters.optional("padding_mode", mode,
                      "What is added, named as in numpy.pad: 'symmetric' repeats the edge pixel "
                      "and 'reflect' does not.");
}

Border Padding::border(Program& program) const {
  return {static_cast<BorderMode>(mode), fill.for_image(program, "the padding's fill")};
}

namespace {

constexpr const char* kInterpolationDoc = "How values between pixels are found.";
constexpr const char* kBorderDoc =
    "What lies beyond the image: 'reflect' repeats the edge pixel and 'mirror' does not. The "
    "modes named for a library treat the last half pixel as it does.";
constexpr const char* kFillDoc = "The value of a constant border.";

}  // namespace

void Warping::declare(Parameters& parameters) {
  parameters.optional("interpolation", interpolation, kInterpolationDoc);
  parameters.optional("border", border, kBorderDoc);
  parameters.optional("fill", fill, kFillDoc);
}

void Warping::declare_as_torchvision(Parameters& parameters) {
  parameters.optional("interpolation", interpolation, kInterpolationDoc);
  parameters.optional("fill", fill, kFillDoc);
  parameters.optional("border", border, kBorderDoc);
}

void Warping::warp(Program& program, const Matrix& to_source, Size size) const {
  const Border beyond{border, fill.for_image(program, "the border's fill")};
  program.append(Warp{to_source, size, interpolation, beyond});
}

void Warping::displace(Program& program, std::span<const float> offsets, Size grid) const {
  const Border beyond{border, fill.for_image(program, "the border's fill")};
  program.append(Displace{program.attach(offsets), grid, interpolation, beyond});
}

int round_to_even(double value) {
  return static_cast<int>(std::nearbyint(std::clamp(value, -0x1p30, 0x1p30)));
}

Size draw_shape(Rng& rng, Size image, Interval share, Interval ratio) {
  const double area = static_cast<double>(image.area()) * draw(rng, share);
  const double shape = std::exp(rng.uniform(std::log(ratio.low), std::log(ratio.high)));
  return {round_to_even(std::sqrt(area * shape)), round_to_even(std::sqrt(area / shape))};
}

Rect draw_resized_crop(Rng& rng, Size image, Interval share, Interval ratio) {
  constexpr int kAttempts = 10;
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    const Size crop = draw_shape(rng, image, share, ratio);
    if (crop.area() > 0 && crop.width <= image.width && crop.height <= image.height) {
      return draw_position(rng, crop, image);
    }
  }
  const int width = clamped(round_to_even(image.height * ratio.high), 1, image.width);
  const int height = clamped(round_to_even(image.width / ratio.low), 1, image.height);
  return {(image.width - width) / 2, (image.height - height) / 2, width, height};
}

Rect draw_position(Rng& rng, Size size, Size image) {
  const int y = rng.integer(0, image.height - size.height);
  const int x = rng.integer(0, image.width - size.width);
  return {x, y, size.width, size.height};
}

Rect draw_centre(Rng& rng, Size size, Size image) {
  const int y = rng.integer(0, image.height - 1) - size.height / 2;
  const int x = rng.integer(0, image.width - 1) - size.width / 2;
  return intersection({x, y, size.width, size.height}, Rect::whole(image));
}

Rect centred(Size size, Size image) {
  return {centred_offset(size.width, image.width), centred_offset(size.height, image.height),
          size.width, size.height};
}

}  // namespace stoker
