#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/image.h"
#include "image/codec/jpeg/seek_index.h"
#include "image/codec/jpeg/streams.h"

namespace stoker::jpeg {

// Everything needed to start decoding anywhere in a file. The index must pass fits().
struct SeekableFile {
  std::span<const uint8_t> bytes;
  const Header& header;
  const SeekIndex& index;
  const HuffmanTables& tables;
};

// Huffman-decodes rectangles of MCUs, interleaving several segments of the seek index.
class BlockReader {
 public:
  // Quantised blocks in zigzag order, MCU after MCU.
  struct Blocks {
    const int16_t* first = nullptr;  // null if the data does not match the index
    size_t row_stride = 0;           // coefficients from one row of MCUs to the next
  };

  // The result is valid until the next call.
  Blocks read(const SeekableFile& file, Rect mcus);

 private:
  // MCUs that follow one another with no restart marker between them.
  struct Run {
    uint32_t start = 0;  // a bit offset in data_
    uint32_t end = 0;
    size_t first_block = 0;  // the first block that is not decoded yet
    size_t end_block = 0;
    SeekPoint state;  // before first_block
  };

  void add_runs(const SeekableFile& file, int row, int first_column, int end_column,
                size_t first_block, int run_segments);
  bool decode_runs(const SeekableFile& file, int16_t* blocks);

  std::vector<Run> runs_;
  std::vector<uint8_t> data_;  // the runs' entropy data, without stuffing
  size_t data_size_ = 0;
  std::vector<int16_t> coefficients_;
};

}  // namespace stoker::jpeg
