#include "sample/decode_options.h"

#include <algorithm>

#include "base/fail.h"

namespace stoker {
namespace {

// The depth with which Keras loads grey images: 16 bits for a deep grey file, and otherwise 8.
constexpr int kDepthOfGrayFile = 0;

}  // namespace

bool Argument<Background>::parse(const Value& value, Background& target) {
  if (const std::string* name = value.text()) {
    target.rgb.fill(*name == "white" ? 255 : 0);
    return *name == "white" || *name == "black";
  }
  std::vector<int> levels;
  if (!Argument<std::vector<int>>::parse(value, levels)) return false;
  if (levels.size() == 1) levels = std::vector(3, levels[0]);
  if (levels.size() != 3 || std::ranges::min(levels) < 0 || std::ranges::max(levels) > 255)
    return false;
  std::ranges::copy(levels, target.rgb.begin());
  return true;
}

Value Argument<Background>::dump(const Background& source) {
  return Argument<std::vector<int>>::dump({source.rgb.begin(), source.rgb.end()});
}

void DecodeOptions::declare(Parameters& parameters) {
  parameters.optional(
      "color", color,
      "The channels that every file is converted to. 'stored' keeps its own bands and values.");
  parameters.optional("depth", depth, "8 scales 16-bit files to uint8; 16 gives uint16.");
  parameters.optional("exif", exif, "Turn images upright by their EXIF orientation.");
  parameters.optional("max_pixels", max_pixels, "Files that claim more pixels are refused.",
                      at_least(1));
  parameters.optional("reduced_decoding", reduced_decoding,
                      "Decode JPEG at 1/2, 1/4 or 1/8 while this many times the resolution of an "
                      "antialiased resize remains. None always decodes at full size.",
                      at_least(1));
  parameters.optional(
      "bits", bits,
      "The depth of the data in 16-bit and 32-bit files, such as 12. None goes by the file.",
      between(1, 32));
  parameters.optional("background", background,
                      "The colour that shows through transparent pixels. None drops alpha.");
}

void DecodeOptions::check(std::string_view owner) const {
  if (depth != 8 && depth != 16 && (depth != kDepthOfGrayFile || color != Color::gray)) {
    fail(ErrorKind::argument, "{}: depth must be 8 or 16; got {}.", owner, depth);
  }
  const std::string_view name = names(color)[static_cast<size_t>(color)];
  if (bits && keeps_values(color)) {
    fail(ErrorKind::argument,
         "{}: bits= scales values, but color=\"{}\" keeps them. Give only one.", owner, name);
  }
  if (background && color != Color::rgb && color != Color::gray) {
    fail(ErrorKind::argument, "{}: background= needs color=\"rgb\" or \"gray\"; got \"{}\".", owner,
         name);
  }
}

DType DecodeOptions::dtype(const StoredPixels& stored) const {
  if (color == Color::stored && stored.dtype != DType::uint8) return stored.dtype;
  if (depth == kDepthOfGrayFile && stored.channels == 1 && stored.dtype != DType::uint8 &&
      (stored.dtype == DType::uint16 || stored.word_bits > 0)) {
    return DType::uint16;
  }
  return depth == 16 ? DType::uint16 : DType::uint8;
}

DecodeOptions DecodeOptions::for_kind(FieldKind kind) const {
  if (kind != FieldKind::mask) return *this;
  return {Color::index, depth, exif, max_pixels, reduced_decoding};
}

FieldType DecodeOptions::type(FieldKind kind) const {
  // A mask may be one file, or a file for each object.
  if (kind == FieldKind::mask) return {dtype()};
  const Shape frame{FieldType::kUnknown, FieldType::kUnknown,
                    channels_of(color, FieldType::kUnknown)};
  const bool depends_on_file = color == Color::stored || depth == kDepthOfGrayFile;
  return {depends_on_file ? std::nullopt : std::optional(dtype()),
          kind == FieldKind::clip ? frame.with_leading(FieldType::kUnknown) : frame};
}

}  // namespace stoker
