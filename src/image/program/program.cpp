#include "image/program/program.h"

#include <algorithm>
#include <array>

#include "base/fail.h"
#include "base/text.h"

namespace stoker {
namespace {

constexpr int64_t kMaxResultPixels = int64_t{1} << 28;
constexpr size_t kUsualInstructions = 4;

void check_input(const ImageType& type) {
  if (!is_pixel_type(type.dtype)) {
    fail(ErrorKind::shape,
         "image ops cannot work on {} pixels; convert the images to uint8, uint16 or float32.",
         name_of(type.dtype));
  }
  if (type.channels < 1) fail(ErrorKind::shape, "image ops need at least one channel.");
}

void check_size(Size size) {
  if (size.width < 1 || size.height < 1 || size.area() > kMaxResultPixels) {
    fail(ErrorKind::shape, "an image op would work on {}x{} pixels; the limits are 1 and {}.",
         size.width, size.height, with_commas(kMaxResultPixels));
  }
}

}  // namespace

ImageType ImageType::of(Size size, int channels, DType dtype) {
  if (dtype == DType::uint16) return {size, channels, dtype, 65535};
  return {size, channels, dtype, is_floating(dtype) ? 1.0F : 255.0F};
}

Rect intersection(Rect first, Rect second) {
  const int x = std::max(first.x, second.x);
  const int y = std::max(first.y, second.y);
  return {x, y, std::max(0, std::min(first.right(), second.right()) - x),
          std::max(0, std::min(first.bottom(), second.bottom()) - y)};
}

Attachment* attachment_of(Primitive& primitive) {
  return std::visit(
      [](auto& each) -> Attachment* {
        if constexpr (requires { each.attachment; }) return &each.attachment;
        return nullptr;
      },
      primitive);
}

bool needs_white(const Primitive& primitive) {
  if (const auto* tone = std::get_if<Tone>(&primitive)) return tone->curve != Curve::shift;
  if (const auto* saturate = std::get_if<Saturate>(&primitive)) return saturate->factor != 0;
  if (const auto* paint = std::get_if<Paint>(&primitive)) return paint->clamps;
  return std::holds_alternative<Hsv>(primitive) || std::holds_alternative<Sharpen>(primitive) ||
         std::holds_alternative<Clahe>(primitive);
}

Program::Program(const ImageType& input) : input_(input) {}

void Program::append(const Primitive& primitive) {
  const ImageType before = output();
  check_input(before);
  if (before.white <= 0 && needs_white(primitive)) fail(ErrorKind::shape, "{}", kNeedsWhite);
  const auto* tone = std::get_if<Tone>(&primitive);
  if (before.channels > kMaxChannels && tone != nullptr && tone->curve == Curve::contrast) {
    fail(ErrorKind::shape,
         "a change of contrast needs the image's grey, which {} channels do not have.",
         before.channels);
  }
  if (before.size.area() == 0) check_size(before.size);
  const ImageType after =
      std::visit([&](const auto& each) { return result_type(each, before); }, primitive);
  if (after.size != before.size) check_size(after.size);
  if (instructions_.empty()) instructions_.reserve(kUsualInstructions);
  instructions_.push_back({primitive, before, after});
}

Attachment Program::attach(Tensor data) {
  const Tensor& kept = attachments_.emplace_back(std::move(data));
  return {kept.data, kept.size_in_bytes()};
}

Attachment Program::attach(std::span<const float> values) {
  return attach(Tensor::copy_of(DType::float32, {std::ssize(values)}, values.data()));
}

PerChannel Program::per_channel(std::span<const double> values) {
  PerChannel result = PerChannel::all(static_cast<float>(values.front()));
  std::copy_n(values.begin(), std::min<size_t>(values.size(), kMaxChannels), result.values);
  if (values.size() > kMaxChannels) {
    tables_.emplace_back(values.begin(), values.end());
    result.table = static_cast<int>(tables_.size());
  }
  return result;
}

Program Program::band(int first) const {
  ImageType type = input_;
  type.channels = std::min(kMaxChannels, type.channels - first);
  Program band(type);
  const auto narrow = [&](PerChannel& values) {
    if (values.table == 0) return;
    values = band.per_channel(std::span(tables_[values.table - 1]).subspan(first, type.channels));
  };
  for (const Instruction& instruction : instructions_) {
    Primitive primitive = instruction.primitive;
    auto* saturate = std::get_if<Saturate>(&primitive);
    // The colours are the first three channels.
    if (first > 0 && (saturate != nullptr || std::holds_alternative<Hsv>(primitive))) continue;
    if (saturate != nullptr) saturate->channels = std::min(saturate->channels, kMaxChannels);
    std::visit(
        [&](auto& each) {
          if constexpr (requires { each.border; }) narrow(each.border.fill);
        },
        primitive);
    if (auto* convert = std::get_if<Convert>(&primitive)) {
      narrow(convert->scale);
      narrow(convert->offset);
    }
    if (auto* paint = std::get_if<Paint>(&primitive)) {
      narrow(paint->value);
      paint->key += static_cast<uint32_t>(first) * kNoiseFirstFactor;
    }
    band.append(primitive);
  }
  return band;
}

Instruction Program::remove_last() {
  const Instruction last = instructions_.back();
  instructions_.pop_back();
  return last;
}

void Program::crop(Rect area, const Border& border) {
  const Rect whole = Rect::whole(size());
  if (area == whole) return;
  if (intersection(area, whole) == area) {
    append(Crop{area});
  } else {
    append(Extend{area, border});
  }
}

void Program::orient(Orient orient) {
  if (orient != Orient{}) append(orient);
}

void Program::resize(Size size, Filter filter, bool antialias) {
  const Size from = this->size();
  if (size == from) return;
  // Pillow resizes columns first when the height shrinks by far more than the width. That shows
  // only where an overshoot is clamped between the passes.
  const int lost_rows = from.height - size.height;
  if (antialias && overshoots(filter) && size.width != from.width &&
      lost_rows > std::max(0, 2 * (from.width - size.width))) {
    resize({from.width, size.height}, filter, antialias);
    resize(size, filter, antialias);
    return;
  }
  append(Resample{size, ResampleAxis::between(from.width, size.width),
                  ResampleAxis::between(from.height, size.height), filter, antialias});
}

void Program::convert(const Convert& convert) {
  if (!convert.keeps_values() || result_type(convert, output()) != output()) append(convert);
}

void Program::fill(Rect area, const PerChannel& color) {
  if (area.size().area() > 0) append(Paint{area, color});
}

void Program::saturate(float factor) {
  if (factor != 1 && output().channels >= 3) append(Saturate{factor, output().channels});
}

void Program::change_hsv(const Hsv& hsv) {
  const bool changes = hsv.turns != 0 || hsv.saturation != 1 || hsv.value != 1;
  if (changes && output().channels >= 3) append(hsv);
}

void Program::apply_orientation(int exif_orientation) {
  constexpr std::array<Orient, 7> kFromTwoToEight = {{
      {.flip_x = true},
      {.flip_x = true, .flip_y = true},
      {.flip_y = true},
      {.transpose = true},
      {.flip_y = true, .transpose = true},
      {.flip_x = true, .flip_y = true, .transpose = true},
      {.flip_x = true, .transpose = true},
  }};
  if (exif_orientation >= 2 && exif_orientation <= 8) {
    orient(kFromTwoToEight[static_cast<size_t>(exif_orientation - 2)]);
  }
}

}  // namespace stoker
