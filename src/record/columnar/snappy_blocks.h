// Reads any part of a Snappy stream without the rest, which no Snappy library offers.
//
// Compressors work on 64 KiB of input at a time, and never refer back to an earlier block. The
// stream does not mark the blocks, but a walk from tag to tag finds them. That walk is quick for
// image files, which do not compress and so lie in a few long literals.
#pragma once

#include <optional>
#include <vector>

#include "base/memory/buffer_pool.h"
#include "storage/byte_window.h"

namespace stoker {

inline constexpr int64_t kSnappyBlock = 64 << 10;

// Where each block starts in `stream`, followed by the stream's size. Empty if the stream has no
// such blocks, or is damaged, or does not hold `size` bytes.
std::vector<uint32_t> find_snappy_blocks(ByteWindow& stream, int64_t size);

// The bytes from `begin` to `end` of what `blocks`, one or more whole blocks, hold.
Tensor decompress_snappy_part(std::span<const uint8_t> blocks, int64_t begin, int64_t end,
                              BufferPool* buffers);

// Where those bytes of the block at `block_start` lie in the stream, if one literal has them all.
std::optional<int64_t> find_snappy_literal(ByteWindow& stream, int64_t block_start, int64_t begin,
                                           int64_t end);

}  // namespace stoker
