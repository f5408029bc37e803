// What a batch can hold: the samples' fields, and columns that the engine derives.
#pragma once

#include <string>
#include <vector>

#include "pipeline/pipeline_spec.h"

namespace stoker {

enum class ColumnOrigin : uint8_t {
  field,
  index,  // "index": the sample's number in its source
  path,   // "path": its name
  valid,  // "valid": false for padding and masked samples
  count,  // "FIELD_count": the field's length along its first axis, before padding
  shape,  // "FIELD_shape": its whole shape before padding
  mask,   // "FIELD_mask": true up to its count

  // What the ops drew for an image.
  original_size,  // "FIELD_original_size": its height and width before them
  crop,           // "FIELD_crop": the box in the original that it shows
  crop_top_left,  // "FIELD_crop_top_left": where it starts in the resized, mirrored original
  flipped,        // "FIELD_flipped": whether it is mirrored
  matrix,         // "FIELD_matrix": from points of the original to its own
};

struct ColumnSpec {
  std::string name;
  ColumnOrigin origin = ColumnOrigin::field;
  size_t field = 0;

  bool needs_history() const { return origin >= ColumnOrigin::original_size; }
  bool needs_field() const {
    return origin == ColumnOrigin::field || origin >= ColumnOrigin::count;
  }
};

// Throws an error that lists the fields there are.
ColumnSpec find_column(const Schema& schema, const std::string& name,
                       std::string_view owner = "select");

// The pipeline's selection, or else its default fields, with "valid" if `marks_bad_samples`.
std::vector<ColumnSpec> selected_columns(const PipelineSpec& spec, bool marks_bad_samples);

}  // namespace stoker
