// A guess about a field's kind is checked when it starts to matter: before an op would move the
// image and leave that field where it is.
#pragma once

#include "sample/sample.h"

namespace stoker {

// Throws an error that names `kinds=` if the field seems to have the image's geometry or, under an
// op that does not move anything, to be another image of the same type.
void check_not_left_behind(Sample& sample, size_t field, size_t field_count, bool moves,
                           std::string_view op);

// The same test of geometry, for values of a given shape.
void check_has_no_geometry(const FieldSpec& field, const Shape& shape, Size image,
                           std::string_view op);

// Throws if all the boxes lie within the first pixel, as fractions of the image's size do.
void check_boxes_are_pixels(Sample& sample, size_t field_count);

}  // namespace stoker
