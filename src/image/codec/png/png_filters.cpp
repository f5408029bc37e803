#include "image/codec/png/png_filters.h"

#include <cstring>

namespace stoker {
namespace {

enum class Filter : uint8_t { none, left, up, average, paeth };

// Each pixel depends on the last, so one pixel is all that a vector can hold. The compiler's own
// vectors do that with the instructions every 64-bit processor has, and need no dispatch.
using Bytes8 = uint8_t __attribute__((vector_size(8)));
using Bytes16 = uint8_t __attribute__((vector_size(16)));
using Lanes = int16_t __attribute__((vector_size(16)));

template <class Vector>
Vector load(const uint8_t* at) {
  Vector bytes;
  std::memcpy(&bytes, at, sizeof bytes);
  return bytes;
}

Lanes load_pixel(const uint8_t* at) { return __builtin_convertvector(load<Bytes8>(at), Lanes); }

// The neighbour nearest to left + up - corner, without the specification's absolute values.
template <class T>
T paeth(T left, T up, T corner) {
  const T pivot = (corner + corner + corner - up) - left;
  const T low = left < up ? left : up;
  const T high = left < up ? up : left;
  const T below = high > pivot ? corner : low;
  return pivot > low ? below : high;
}

template <size_t kPixelBytes, class Predict>
void add_predictions(std::span<uint8_t> row, const uint8_t* above, Predict predict) {
  Lanes left{};
  Lanes corner{};
  for (size_t i = 0; i < row.size(); i += kPixelBytes) {
    const Lanes up = load_pixel(above + i);
    left = (load_pixel(&row[i]) + predict(left, up, corner)) & 255;
    const auto bytes = __builtin_convertvector(left, Bytes8);
    std::memcpy(&row[i], &bytes, kPixelBytes);
    corner = up;
  }
}

template <class Predict>
void add_predictions(std::span<uint8_t> row, const uint8_t* above, size_t pixel_bytes,
                     Predict predict) {
  switch (pixel_bytes) {
    case 1:
      return add_predictions<1>(row, above, predict);
    case 2:
      return add_predictions<2>(row, above, predict);
    case 3:
      return add_predictions<3>(row, above, predict);
    case 4:
      return add_predictions<4>(row, above, predict);
    case 6:
      return add_predictions<6>(row, above, predict);
    default:
      return add_predictions<8>(row, above, predict);
  }
}

void add_row_above(std::span<uint8_t> row, const uint8_t* above) {
  size_t i = 0;
  for (; i + sizeof(Bytes16) <= row.size(); i += sizeof(Bytes16)) {
    const Bytes16 sum = load<Bytes16>(&row[i]) + load<Bytes16>(above + i);
    std::memcpy(&row[i], &sum, sizeof sum);
  }
  for (; i < row.size(); ++i) row[i] += above[i];
}

}  // namespace

bool unfilter_png_row(uint8_t filter, std::span<uint8_t> row, const uint8_t* above,
                      size_t pixel_bytes) {
  switch (static_cast<Filter>(filter)) {
    case Filter::none:
      return true;
    case Filter::left:
      add_predictions(row, above, pixel_bytes, [](auto left, auto, auto) { return left; });
      return true;
    case Filter::up:
      add_row_above(row, above);
      return true;
    case Filter::average:
      add_predictions(row, above, pixel_bytes,
                      [](auto left, auto up, auto) { return (left + up) >> 1; });
      return true;
    case Filter::paeth:
      add_predictions(row, above, pixel_bytes,
                      [](auto left, auto up, auto corner) { return paeth(left, up, corner); });
      return true;
  }
  return false;
}

void filter_png_row(std::span<const uint8_t> row, const uint8_t* above, size_t pixel_bytes,
                    uint8_t* out) {
  *out++ = static_cast<uint8_t>(Filter::paeth);
  for (size_t i = 0; i < row.size(); ++i) {
    const int prediction = i < pixel_bytes
                               ? above[i]
                               : paeth<int>(row[i - pixel_bytes], above[i], above[i - pixel_bytes]);
    out[i] = static_cast<uint8_t>(row[i] - prediction);
  }
}

}  // namespace stoker
