// The inner loop of Huffman decoding.
#pragma once

#include <cstdint>

#include "image/codec/jpeg/streams.h"

namespace stoker::jpeg {

// A stream writes whole blocks, in zigzag order and with DC coefficients as differences. They must
// be zero at first. It also writes zeros into the block before them and the one after.
struct DecodingStreams : Streams {
  alignas(32) PerStream end = {};  // the last coefficient to decode
  PerStream value = {};            // that of `last`, in the lower half; it may not be written yet

  int16_t* coefficients = nullptr;  // idle streams write to the first block

  // `from` is the start of an MCU.
  void start(size_t stream, uint32_t from, uint32_t first_block, uint32_t blocks) {
    position[stream] = from;
    last[stream] = first_block * kBlockSize - 1;
    end[stream] = last[stream] + blocks * kBlockSize;
    block[stream] = BlockMap::kFirst;
    value[stream] = 0;
  }
  void make_idle(size_t stream) { last[stream] = end[stream] = 0; }
  bool has_finished(size_t stream) const { return last[stream] == end[stream]; }
};

// Advances the `busy` streams until some stop, and returns those. A stream stops when it has
// finished, or before an invalid code. The others must be idle.
StreamSet decode_streams(const HuffmanTables& tables, DecodingStreams& streams, StreamSet busy);

}  // namespace stoker::jpeg
