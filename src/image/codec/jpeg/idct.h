#pragma once

#include <cstddef>
#include <cstdint>

namespace stoker::jpeg {

// The most blocks that a vector holds.
inline constexpr size_t kIdctBatch = 32;

// Dequantises and transforms blocks of one component into `side` x `side` samples each, and lays
// them side by side in `side` lines. Block i is at `blocks` + offsets[i], in zigzag order and
// aligned to 16 bytes. `offsets` must stay valid, and each line writable, up to `count` rounded up
// to kIdctBatch. Returns false when a block is out of range (see inverse_dct()).
bool inverse_dct_blocks(const int16_t* blocks, const uint32_t* offsets, size_t count,
                        const int16_t* quantizer, int side, uint8_t* lines, size_t line_stride);

}  // namespace stoker::jpeg
