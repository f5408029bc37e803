#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace stoker {

// A run of bytes in an output vector, from `first_lane` to the next piece's. They come from the
// same lanes of a vector loaded at `offset`. A `first_lane` of 0 starts a new output vector.
struct ColumnPiece {
  int32_t offset;
  int32_t first_lane;
};

// What the kernel is asked to fill.
struct ColumnBlend {
  std::span<const ColumnPiece> pieces;  // of one period; the last only marks its end
  int32_t first_piece;
  int64_t least_pieces;  // in each vector
  const std::byte* period;
  int64_t period_bytes;
  std::span<std::byte> out;
  bool bypass_cache;
};

// Copies chosen columns out of rows, in time proportional to their number. Where they come in runs,
// each aligned vector of the output is blended from one load for each run that it meets.
class ColumnPicker {
 public:
  // `in` has `count` rows of the picker's width, and `out` room for their chosen columns.
  struct Rows {
    const std::byte* in;
    std::byte* out;
    int64_t count;
    bool bypass_cache;  // finish_writing() must follow
  };

  ColumnPicker(std::vector<int64_t> columns, int64_t width, size_t element_bytes);

  // Writes the rows from `first` to `end`, rounded to cache lines. Adjacent calls leave no gap.
  void pick(const Rows& rows, int64_t first, int64_t end) const;

  static void finish_writing();

 private:
  void plan_pieces();
  void blend(const Rows& rows, int64_t from, int64_t to) const;
  void copy_singly(const Rows& rows, int64_t from, int64_t to) const;

  std::vector<int64_t> columns_;
  int64_t element_bytes_;
  int64_t in_row_bytes_;
  int64_t out_row_bytes_;

  // The pattern repeats after the fewest rows that fill whole vectors. Empty if blending is no use.
  std::vector<ColumnPiece> pieces_;
  std::vector<int32_t> first_piece_of_vector_;
  int64_t vector_bytes_ = 0;
  int64_t period_rows_ = 0;
  int64_t least_pieces_ = 0;

  // Bytes at the output's ends whose loads might leave the input.
  int64_t unsafe_head_ = 0;
  int64_t unsafe_tail_ = 0;
};

}  // namespace stoker
