#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace stoker {

// A run of bytes in an output vector, from a first lane to the next piece's. They come from the
// same lanes of a vector loaded at `offset`. A first lane of 0 starts a new output vector.
struct ColumnPiece {
  int32_t offset;
  int32_t mask;  // the first lane times a vector's bytes, which is its place in a table of masks
};

// What the kernel has yet to fill of one output: whole cache lines, from `out` to `end`.
struct ColumnBlend {
  std::span<const ColumnPiece> pieces;  // of one period; the last only marks its end
  const ColumnPiece* piece;
  int64_t least_pieces;  // in each vector
  bool has_more_pieces;  // in some
  const std::byte* period;
  int64_t period_bytes;
  std::byte* out;
  std::byte* end;
  int64_t bytes_a_turn;
};

// Copies chosen columns out of rows, in time proportional to their number. Where they come in runs,
// each aligned vector of the output is blended from one load for each run that it meets.
class ColumnPicker {
 public:
  // `in` has `count` rows of the pickers' width.
  struct Rows {
    const std::byte* in;
    int64_t count;
    bool bypass_cache;  // finish_writing() must follow
  };

  // `data` has room for the picker's columns of all the rows.
  struct Output {
    const ColumnPicker* picker;
    std::byte* data;
  };
  static constexpr size_t kMostOutputs = 16;

  ColumnPicker(std::vector<int64_t> columns, int64_t width, size_t element_bytes);

  // Writes the rows from `first` to `end`, rounded to cache lines. Adjacent calls leave no gap. The
  // outputs take turns, so that reading the input from memory overlaps with writing all of them.
  static void pick(const Rows& rows, std::span<const Output> outputs, int64_t first, int64_t end);

  static void finish_writing();

 private:
  // Byte offsets in an output. What lies around the blended part is copied an element at a time.
  struct Stretch {
    int64_t from;
    int64_t blend_from;
    int64_t blend_to;
    int64_t to;
  };

  void plan_pieces();
  Stretch stretch_of(const Rows& rows, const std::byte* out, int64_t first, int64_t end) const;
  ColumnBlend blend_for(const Rows& rows, std::byte* out, const Stretch& stretch,
                        int64_t turns) const;
  void copy_singly(const std::byte* input, std::byte* output, int64_t from, int64_t to) const;

  std::vector<int64_t> columns_;
  int64_t element_bytes_;
  int64_t in_row_bytes_;
  int64_t out_row_bytes_;

  // The pattern repeats after the fewest rows that fill whole lines. Empty if blending is no use.
  std::vector<ColumnPiece> pieces_;
  std::vector<int32_t> first_piece_of_vector_;
  int64_t vector_bytes_ = 0;
  int64_t period_rows_ = 0;
  int64_t least_pieces_ = 0;
  bool has_more_pieces_ = false;

  // Bytes at the output's ends whose loads might leave the input.
  int64_t unsafe_head_ = 0;
  int64_t unsafe_tail_ = 0;
};

}  // namespace stoker
