#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/image.h"
#include "image/codec/jpeg/indexer.h"
#include "image/codec/jpeg/streams.h"

namespace stoker::jpeg {

// Everything needed to start decoding anywhere in a file. The index must pass fits().
struct SeekableFile {
  std::span<const uint8_t> bytes;
  const Header& header;
  const SeekIndex& index;
  const HuffmanTables& tables;

  // If the file has just been skimmed, decoding can start at any MCU, on data without stuffing.
  const Indexer* skimmed = nullptr;
};

// Huffman-decodes a baseline file's bands, interleaving several segments of its seek index.
class BlockReader final : public BandReader {
 public:
  // `file` must live until the last band is read.
  void start(const SeekableFile& file) { file_ = &file; }

  bool read(Band& band) override;

 private:
  // MCUs that follow one another in a row, with no restart marker between them.
  struct Run {
    uint32_t start = 0;  // a bit offset in data_
    uint32_t end = 0;
    Rect mcus;        // those that are not decoded yet
    SeekPoint state;  // before them
  };

  void add_runs(int row, int first_column, int end_column, int run_segments);
  void add_skimmed_runs(int row, int first_column, int end_column, int run_mcus);
  bool decode_runs(const Band& band);

  const SeekableFile* file_ = nullptr;
  std::vector<Run> runs_;
  std::vector<uint8_t> data_;  // the runs' entropy data, without stuffing
  size_t data_size_ = 0;
  Streams streams_;
};

}  // namespace stoker::jpeg
