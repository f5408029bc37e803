#include "sample/schema.h"

#include "base/fail.h"
#include "base/text.h"

namespace stoker {

std::span<const std::string_view> names(FieldKind /*unused*/) {
  static constexpr std::array<std::string_view, 9> kNames = {
      "image", "clip", "mask", "boxes", "keypoints", "label", "array", "text", "bytes"};
  return kNames;
}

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

std::optional<size_t> Schema::find(std::string_view name) const {
  for (size_t i = 0; i < fields.size(); ++i) {
    if (fields[i].name == name) return i;
  }
  return std::nullopt;
}

size_t Schema::require(std::string_view name, std::string_view owner) const {
  if (const std::optional<size_t> found = find(name)) return *found;
  std::vector<std::string> known;
  for (const FieldSpec& field : fields) known.push_back(field.name);
  fail(ErrorKind::argument, "{}: the samples have no field '{}'; they have {}.{}", owner, name,
       join(known), suggestion(name, known));
}

size_t Schema::add(FieldSpec field, std::string_view owner) {
  if (find(field.name)) {
    fail(ErrorKind::argument, "{}: the samples already have a field '{}'.", owner, field.name);
  }
  fields.push_back(std::move(field));
  return fields.size() - 1;
}

}  // namespace stoker
