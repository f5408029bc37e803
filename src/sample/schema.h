#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "sample/class_names.h"
#include "sample/decode_options.h"
#include "sample/field_type.h"
#include "sample/kind.h"

namespace stoker {

// Who chose a field's kind. Ops check a guessed field, in case it should have moved with the image.
enum class KindOrigin : uint8_t { source, guess, user };

struct FieldSpec {
  std::string name;
  FieldKind kind = FieldKind::array;
  KindOrigin origin = KindOrigin::source;
  FieldType type = {};
  ClassNames classes = {};  // empty unless its values are labels with known names
  bool ragged = false;      // its shape may differ between samples, and a batch pads it
  double padding = 0;       // with this value
  bool selected = true;     // in the batch when the pipeline selects nothing
  DecodeOptions decode = {};

  // How a mask, boxes or keypoints move with the image.
  std::optional<bool> per_object = {};  // it has a row for each box; if unset, its name decides
  std::optional<int> ignore = {};       // a mask's value beyond the image's edge
  std::vector<int> mirrored = {};       // the keypoint that each one becomes in a mirror
  bool converted_boxes = false;         // no longer corners in pixels, so they cannot move

  // What the ops so far have done to it.
  std::string changed_by = {};          // the last op that gave it other values
  std::string reshaped_by = {};         // the last one that may have given it another shape
  bool is_normalized = false;           // an image whose values no longer run from black to white
  std::optional<size_t> replaces = {};  // the field whose place in the default batch it takes
  std::optional<size_t> view_of = {};   // the image that it follows in the default batch

  // A field of encoded images, and one of single int64 labels.
  static FieldSpec of_files(std::string name, FieldKind kind, const DecodeOptions& decode);
  static FieldSpec of_labels(std::string name, ClassNames classes);

  bool is_raster() const { return traits_of(kind).is_raster; }
  bool is_image() const { return traits_of(kind).is_image; }
  bool is_annotation() const { return traits_of(kind).is_annotation; }
  bool is_string() const { return traits_of(kind).is_string; }
};

// The fields that every sample has. Ops may add fields, but never remove or reorder them.
struct Schema {
  std::vector<FieldSpec> fields;

  // Those of the first field that has any.
  const ClassNames& classes() const;

  // Where a source's `classes=` belongs: its labels or mask, or else the first field.
  FieldSpec& field_for_classes();

  std::optional<size_t> find(std::string_view name) const;
  std::optional<size_t> first_of(FieldKind kind) const;

  // Throws an error that starts with `owner` and lists the fields there are.
  size_t require(std::string_view name, std::string_view owner) const;
  size_t add(FieldSpec field, std::string_view owner);
};

}  // namespace stoker
