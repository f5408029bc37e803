// PNG's row filters, which store each byte as its difference from a prediction.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace stoker {

// How many bytes unfilter_png_row may read beyond either row.
inline constexpr size_t kPngRowSlack = 16;

// Undoes a row's filter in place; false if PNG has no such filter. `above` is zeros for a first
// row, and `pixel_bytes` is 1, 2, 3, 4, 6 or 8.
bool unfilter_png_row(uint8_t filter, std::span<uint8_t> row, const uint8_t* above,
                      size_t pixel_bytes);

// Writes a filter's number and then the filtered row to `out`.
void filter_png_row(std::span<const uint8_t> row, const uint8_t* above, size_t pixel_bytes,
                    uint8_t* out);

}  // namespace stoker
