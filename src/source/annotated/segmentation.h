// COCO's "segmentation": polygons, or runs of pixels down the columns.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "image/program/motion.h"
#include "source/annotated/json_cursor.h"

namespace stoker {

// Takes the next value, and appends it to `packed` in about a fifth of its text's bytes.
void pack_segmentation(JsonCursor& json, std::string& packed);

// Writes the ones of a mask into `pixels`, which hold zeros. The pixels are those of pycocotools.
// Throws a decode error for runs that are not of this size.
void draw_segmentation(std::string_view packed, Size size, uint8_t* pixels);

// The same for one polygon, given as x and y in pixels for each corner.
void draw_polygon(std::span<const double> corners, Size size, uint8_t* pixels);

// The size that a run-length mask declares, or one with no area.
Size size_of_segmentation(std::string_view packed);

// The box around the polygons' corners or the runs' pixels, if there are any.
std::optional<Box> box_of_segmentation(std::string_view packed);

}  // namespace stoker
