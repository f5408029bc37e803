#include "sample/decode_options.h"

#include "base/fail.h"

namespace stoker {

void DecodeOptions::declare(Parameters& parameters) {
  parameters.optional("color", color, "The channels that every file is converted to.");
  parameters.optional("depth", depth, "8 scales 16-bit files to uint8; 16 gives uint16.");
  parameters.optional("exif", exif, "Turn pictures upright by their EXIF orientation.");
  parameters.optional("max_pixels", max_pixels, "Files that claim more pixels are refused.",
                      at_least(1));
  parameters.optional("reduced_decoding", reduced_decoding,
                      "Decode JPEG at 1/2, 1/4 or 1/8 while this many times the resolution of an "
                      "antialiased resize remains. None always decodes at full size.",
                      at_least(1));
}

void DecodeOptions::check(std::string_view owner) const {
  if (depth != 8 && depth != 16) {
    fail(ErrorKind::argument, "{}: depth must be 8 or 16; got {}.", owner, depth);
  }
}

DecodeOptions DecodeOptions::for_kind(FieldKind kind) const {
  DecodeOptions options = *this;
  if (kind == FieldKind::mask) options.color = Color::index;
  return options;
}

FieldType DecodeOptions::type(FieldKind kind) const {
  // A mask may be one file, or a file for each object.
  if (kind == FieldKind::mask) return {dtype()};
  const Shape frame{FieldType::kUnknown, FieldType::kUnknown, channels_of(color)};
  return {dtype(), kind == FieldKind::clip ? frame.with_leading(FieldType::kUnknown) : frame};
}

}  // namespace stoker
