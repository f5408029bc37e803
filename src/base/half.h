// The two 16-bit floating-point types, which C++20 lacks. Both round to nearest, ties to even.
#pragma once

#include <cstdint>
#include <cstring>

#include "base/portable.h"

namespace stoker {

template <class To, class From>
STOKER_PORTABLE To same_bits(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof(To));
  return to;
}

struct BFloat16 {
  uint16_t bits;

  BFloat16() = default;
  STOKER_PORTABLE explicit BFloat16(float value) {
    const auto wide = same_bits<uint32_t>(value);
    const bool is_nan = (wide & 0x7fffffff) > 0x7f800000;
    bits = static_cast<uint16_t>(is_nan ? 0x7fc0 : (wide + 0x7fff + ((wide >> 16) & 1)) >> 16);
  }
  STOKER_PORTABLE explicit operator float() const { return same_bits<float>(uint32_t{bits} << 16); }
};

struct Float16 {
  uint16_t bits;

  Float16() = default;
  STOKER_PORTABLE explicit Float16(float value) {
    const auto wide = same_bits<uint32_t>(value);
    const uint32_t size = wide & 0x7fffffff;
    uint32_t narrow = 0;
    if (size >= 0x47800000) {  // 65536 and up: infinity or NaN
      narrow = size > 0x7f800000 ? 0x7e00 : 0x7c00;
    } else if (size < 0x38800000) {  // subnormal: adding 0.5 rounds to a multiple of 2^-24
      narrow = same_bits<uint32_t>(same_bits<float>(size) + 0.5F) - 0x3f000000;
    } else {
      narrow = (size - 0x38000000 + 0xfff + ((size >> 13) & 1)) >> 13;
    }
    bits = static_cast<uint16_t>(narrow | ((wide >> 16) & 0x8000));
  }
  STOKER_PORTABLE explicit operator float() const {
    const uint32_t size = uint32_t{bits} & 0x7fff;
    const float magnitude = size >= 0x7c00 ? same_bits<float>((size << 13) | 0x7f800000)
                                           : same_bits<float>(size << 13) * 0x1p112F;
    return (bits & 0x8000) != 0 ? -magnitude : magnitude;
  }
};

}  // namespace stoker
