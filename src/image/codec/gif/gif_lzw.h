#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "image/codec/bytes.h"

namespace stoker {

// Codes have at most 12 bits, and start one bit wider than this.
inline constexpr int kLargestGifCodeSize = 11;

struct LzwResult {
  size_t count = 0;      // of the indices written
  bool ran_out = false;  // the file ended before `out` was full
};

// Expands a GIF frame's sub-blocks until `out` is full, or the data ends or is invalid.
LzwResult expand_gif_lzw(FileBytes blocks, int code_size, std::span<uint8_t> out);

}  // namespace stoker
