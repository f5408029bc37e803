#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "image/codec/jpeg/seek_index.h"
#include "image/codec/jpeg/skim_streams.h"

namespace stoker::jpeg {

// Builds seek indexes by skimming a file: following its Huffman codes without computing any
// coefficients. Several pieces of the file are skimmed at once, as interleaved streams.
//
// Restart markers give such pieces exact starts. Without them a piece starts at a guessed byte, and
// decodes garbage at first. But Huffman codes resynchronise by themselves: once a piece starts an
// MCU at the same bit as the piece before it, it is correct from there on.
class Indexer {
 public:
  // Returns nothing unless the entropy data is valid all the way to the end-of-image marker.
  std::optional<SeekIndex> build(std::span<const uint8_t> file, const Header& header,
                                 HuffmanTables& tables);

  // These two describe the file of the last successful build(), whose header and tables must still
  // be there. The data has no stuffing.
  const uint8_t* data() const { return data_.data(); }

  // Returns the point in data() of any MCU, in a file with no restart markers.
  SeekPoint point_at(const SeekIndex& index, int row, int column) const;

  // One huge image must not leave every thread holding its size.
  void release_if_large();

 private:
  struct Piece {
    uint32_t stop = 0;                 // it is skimmed at least up to this bit
    std::vector<uint32_t> boundaries;  // where each block starts, and where the last one ends
    std::vector<uint32_t> bad_codes;   // the blocks that hold an invalid code
  };

  struct Meeting {
    size_t ours = 0;  // blocks of the two pieces
    size_t theirs = 0;
  };

  bool copy_scan(std::span<const uint8_t> file);
  bool skim_intervals();
  bool skim_pieces();
  bool skim(std::span<const size_t> pieces);
  std::optional<Meeting> meeting(const Piece& piece, const Piece& next) const;
  bool join(const Piece& next);
  size_t predict(size_t block, int mcus, SeekPoint& state) const;
  SeekIndex collect_points(size_t file_bytes) const;

  const Header* header_ = nullptr;
  const HuffmanTables* tables_ = nullptr;
  size_t block_count_ = 0;
  size_t blocks_left_ = 0;  // the most blocks still to skim, which bounds time and memory

  std::vector<uint8_t> data_;            // the entropy data without stuffing or markers
  std::vector<uint32_t> stuffings_;      // the offset in data_ of the byte after each stuffed zero
  std::vector<uint32_t> interval_ends_;  // where in data_ each marker was, the last one too
  uint32_t scan_end_ = 0;
  SkimStreams streams_;
  std::vector<Piece> pieces_;            // after joining, the first one has all the blocks
  std::vector<size_t> unfinished_;       // among the pieces
  std::vector<int16_t> dc_differences_;  // of each block
};

}  // namespace stoker::jpeg
