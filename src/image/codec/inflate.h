#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "image/codec/bytes.h"

namespace stoker {

// Deflate's largest compression ratio. A header that implies more is false.
inline constexpr size_t kMaxInflation = 1032;

struct Inflated {
  size_t size = 0;       // bytes written
  bool damaged = false;  // invalid, as opposed to short
};

// Inflates a zlib stream until it ends or `out` is full.
Inflated inflate_zlib(FileBytes compressed, std::span<uint8_t> out);

}  // namespace stoker
