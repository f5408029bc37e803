#pragma once

#include <optional>
#include <string_view>

#include "base/parameters.h"
#include "codec/codec.h"
#include "sample/field_type.h"
#include "sample/kind.h"

namespace stoker {

// How a field's encoded files become pixels. Every source of images takes these arguments.
struct DecodeOptions {
  Color color = Color::rgb;
  int depth = 8;
  bool exif = true;
  int64_t max_pixels = kDefaultMaxPixels;
  std::optional<double> reduced_decoding = 2;

  void declare(Parameters& parameters);
  void check(std::string_view owner) const;
  DType dtype() const { return depth == 16 ? DType::uint16 : DType::uint8; }

  // These options as they apply to a field of that kind: a mask keeps its indices.
  DecodeOptions for_kind(FieldKind kind) const;

  // What every file of a field of this kind decodes to.
  FieldType type(FieldKind kind) const;
};

}  // namespace stoker
