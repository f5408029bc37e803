// A column that the host decodes, one part of its rows at a time, when one of them is first read.
//
// A shuffled epoch needs every part all the time. So a part is decoded in slices into a temporary
// file, from which single rows are read, and memory does not grow with the labels and captions. The
// parts of a bulky column, which would fill the disk, go whole into the page cache instead.
#pragma once

#include "record/columnar/cells.h"

namespace stoker {

class LoadedColumn {
 public:
  // The content is the rows' values, end to end. The head is empty if each has the column's shape.
  // Otherwise it has these int64 for each row: a RowState, the begin and the end in the content,
  // and the extents.
  struct Slice {
    int64_t rows = 0;
    Page page;
  };
  enum RowState : uint8_t { kPresent, kNull, kBad };  // A bad row's value is the cause, as text.

  // Returns a function that gives the part's slices in turn. With `is_whole`, there is only one.
  using Load = std::function<std::function<Slice()>(int64_t part, bool is_whole)>;

  // `part_ends` are cumulative row counts.
  LoadedColumn(ColumnContext& context, const std::vector<int64_t>& part_ends, DType dtype,
               const Shape& shape, bool is_bulky, Load load)
      : context_(context),
        part_ends_(part_ends),
        dtype_(dtype),
        shape_(shape),
        is_bulky_(is_bulky),
        load_(std::move(load)) {}

  // As Cells::read().
  std::optional<Tensor> read(int64_t row);

 private:
  struct Spilled {
    int64_t first_row = 0;
    SpillSpace::Place head;
    SpillSpace::Place content;
  };
  using ReadBytes = std::function<void(int64_t offset, std::span<uint8_t> bytes)>;

  std::optional<Spilled> find_spilled(int64_t part, int64_t row);
  bool spill(int64_t part, int64_t first_row);
  std::optional<Tensor> read_cell(int64_t row, const ReadBytes& head,
                                  const ReadBytes& content) const;

  ColumnContext& context_;
  const std::vector<int64_t>& part_ends_;
  const DType dtype_;
  const Shape shape_;
  const bool is_bulky_;
  const Load load_;

  std::mutex mutex_;
  std::vector<std::vector<Spilled>> spilled_;  // by part
};

}  // namespace stoker
