#pragma once

#include <array>
#include <optional>
#include <string_view>

#include "base/params/parameters.h"
#include "image/codec/codec.h"
#include "sample/field_type.h"
#include "sample/kind.h"

namespace stoker {

// A colour on 0 to 255, written as a grey level, (red, green, blue), "black" or "white".
struct Background {
  std::array<uint8_t, 3> rgb{};

  bool operator==(const Background&) const = default;
};
STOKER_DECLARE_ARGUMENT(
    Background, "int | Sequence[int] | str",
    "'black', 'white', a grey level or (red, green, blue), in whole numbers from 0 to 255");

// How a field's encoded files become pixels. Every source of images takes these arguments.
struct DecodeOptions {
  Color color = Color::rgb;
  int depth = 8;
  bool exif = true;
  int64_t max_pixels = kDefaultMaxPixels;
  std::optional<double> reduced_decoding = 2;
  std::optional<int> bits = {};
  std::optional<Background> background = {};

  void declare(Parameters& parameters);
  void check(std::string_view owner) const;
  bool operator==(const DecodeOptions&) const = default;

  // What a file decodes to. Only Color::stored makes it depend on the file.
  DType dtype(const StoredPixels& stored = {}) const;

  // These options as they apply to a field of that kind: a mask keeps its indices.
  DecodeOptions for_kind(FieldKind kind) const;

  // What every file of a field of this kind decodes to.
  FieldType type(FieldKind kind) const;
};

}  // namespace stoker
