// Rows of samples to rows of pixels. Each function works in whole vectors, so all of its buffers
// need kRowOverreach spare bytes at their end.
#pragma once

#include <cstddef>
#include <cstdint>

#include "image/codec/jpeg/crop_plan.h"

namespace stoker::jpeg {

inline constexpr size_t kRowOverreach = 256;

// Gives the chroma of row `y` of the image from `count` samples of the two nearest rows of a plane
// (see upsampled_chroma()). The first and the last sample are taken to be the plane's edges.
// `sums` is scratch memory for `count` + 2 values.
void upsample_row(const Upsampling& up, int y, const uint8_t* near, const uint8_t* far,
                  size_t count, int16_t* sums, uint8_t* chroma);

void ycbcr_to_rgb_row(const uint8_t* y, const uint8_t* cb, const uint8_t* cr, size_t count,
                      uint8_t* rgb);

void gray_to_rgb_row(const uint8_t* gray, size_t count, uint8_t* rgb);

}  // namespace stoker::jpeg
