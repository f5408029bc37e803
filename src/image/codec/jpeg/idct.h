#pragma once

#include <cstddef>
#include <cstdint>

namespace stoker::jpeg {

// The most blocks that a vector holds.
inline constexpr size_t kIdctBatch = 32;

using Blocks = int16_t* const*;

// Dequantises and transforms blocks of one component into `side` x `side` samples each, and lays
// them side by side in `side` lines. The blocks are in zigzag order and aligned to 64 bytes.
// They are left full of zeros. Their list and each line must go on up to `count` rounded up to
// kIdctBatch. Returns false when a block is out of range (see inverse_dct()).
bool inverse_dct_blocks(Blocks blocks, size_t count, const int16_t* quantizer, int side,
                        uint8_t* lines, size_t line_stride);

}  // namespace stoker::jpeg
