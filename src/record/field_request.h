#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sample/schema.h"

namespace stoker {

// A feature that is to become a field. Whatever is left open is settled by the first records.
struct FieldRequest {
  std::string name;
  std::vector<std::string>
      keys;  // the first of them that a record has; in a tar, "a.*" may match several
  std::optional<FieldKind> kind = std::nullopt;
  std::optional<std::vector<int64_t>> shape = std::nullopt;  // one extent may be -1
  std::optional<DType> dtype = std::nullopt;  // numbers are cast to it, and bytes viewed as it
  Value fallback = {};                        // for records that lack the feature
  bool may_be_missing = false;
  bool selected = true;

  // As in FieldSpec.
  double padding = 0;
  std::optional<bool> per_object = {};
  std::optional<int> ignore = {};
  std::vector<int> mirrored = {};

  // Of a label.
  int64_t label_offset = 0;
  int64_t class_count = 0;  // 0 when unknown
  std::vector<std::string> classes = {};
};

// Whether a record's integers or floats can be delivered as this type.
constexpr bool is_castable(DType dtype) {
  return dtype <= DType::int64 || dtype == DType::float32 || dtype == DType::float64;
}

}  // namespace stoker
