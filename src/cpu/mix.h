// Mixes two dense arrays of one type into each other, in place.
#pragma once

#include "base/image.h"

namespace stoker {

// Each keeps `share` of itself and takes the rest from the other.
void blend_pair(std::byte* first, std::byte* second, DType dtype, int64_t count, float share);

// Swaps a rectangle between two images.
void swap_area(const ImageView& first, const ImageView& second, Rect area);

}  // namespace stoker
