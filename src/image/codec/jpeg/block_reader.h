#pragma once

#include <cstdint>
#include <deque>
#include <span>
#include <vector>

#include "base/image.h"
#include "image/codec/jpeg/band.h"
#include "image/codec/jpeg/decoding_streams.h"
#include "image/codec/jpeg/indexer.h"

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

// Huffman-decodes a baseline file's bands, with a stream for each of many runs of MCUs. The runs
// take their blocks from a ring, so that streams can go on beyond the band that is being read.
class BlockReader final : public BandReader {
 public:
  // `file` must live until the last band of `mcus` is read.
  void start(const SeekableFile& file, Rect mcus);

  bool read(Band& band) override;

  // Call it after each crop, with whether all its bands were read and their blocks cleared.
  void finish(bool has_cleared_all);

 private:
  // MCUs that follow one another in a row, with no restart marker between them.
  struct Run {
    uint32_t start = 0;  // a bit offset in the streams' data
    uint32_t end = 0;
    Rect mcus;
    SeekPoint state;  // before them
    bool is_finished = false;
    uint32_t first_block = 0;  // in the ring
  };

  void make_ring(int band_rows);
  void add_row();
  void add_runs(Rect mcus, int run_segments);
  bool start_run(size_t stream);
  bool advance();
  void drop_used_data();
  void list_blocks(const Run& run, Band& band) const;

  const SeekableFile* file_ = nullptr;
  Rect mcus_;
  int next_row_ = 0;  // the first that has no runs yet

  std::deque<Run> runs_;  // from the first that has not been listed
  size_t started_ = 0;    // of those

  std::vector<int16_t> ring_;  // all zeros, but for the runs in use
  bool is_ring_clear_ = true;
  uint32_t ring_blocks_ = 0;
  uint32_t next_block_ = 0;

  std::vector<uint8_t> data_;  // the runs' entropy data, without stuffing
  size_t data_size_ = 0;

  DecodingStreams streams_;
  StreamSet busy_ = 0;
  Run* stream_runs_[kStreamCount] = {};
};

}  // namespace stoker::jpeg
