// A column that the host decodes, one part of its rows at a time, when one of them is first read.
//
// A shuffled epoch needs every part all the time. So a decoded part goes to a temporary file, from
// which single rows are read, and memory does not grow with the labels and captions. The parts of
// a bulky column, which would fill the disk, go to the page cache instead.
#pragma once

#include "record/columnar/cells.h"
#include "storage/nameless_file.h"

namespace stoker {

// The temporary file of one source's columns. A forked child starts one of its own.
class SpillSpace {
 public:
  struct Place {
    std::shared_ptr<NamelessFile> file;
    int64_t offset = 0;
  };

  // Has no file if the disk refuses.
  Place write(const Tensor& bytes);

 private:
  std::mutex mutex_;
  std::shared_ptr<NamelessFile> file_;
  uint64_t process_ = 0;
};

class LoadedColumn {
 public:
  // A part's content is its rows' values, end to end. Its head is empty if each has the `shape`.
  // Otherwise it has these int64 for each row: a RowState, the begin and the end in the content,
  // and the extents.
  using Load = std::function<Page(int64_t part)>;
  enum RowState : uint8_t { kPresent, kNull, kBad };  // A bad row's value is the cause, as text.

  // `part_ends` are cumulative row counts.
  LoadedColumn(ColumnContext& context, SpillSpace& spill, const std::vector<int64_t>& part_ends,
               DType dtype, const Shape& shape, bool is_bulky, Load load)
      : context_(context),
        spill_(spill),
        part_ends_(part_ends),
        dtype_(dtype),
        shape_(shape),
        is_bulky_(is_bulky),
        load_(std::move(load)) {}

  // As Cells::read().
  std::optional<Tensor> read(int64_t row);

 private:
  struct Spilled {
    SpillSpace::Place head;
    SpillSpace::Place content;
  };
  using ReadBytes = std::function<void(int64_t offset, std::span<uint8_t> bytes)>;

  std::optional<Spilled> find_spilled(int64_t part);
  Page load_and_spill(int64_t part);
  std::optional<Tensor> read_cell(int64_t row, const ReadBytes& head,
                                  const ReadBytes& content) const;

  ColumnContext& context_;
  SpillSpace& spill_;
  const std::vector<int64_t>& part_ends_;
  const DType dtype_;
  const Shape shape_;
  const bool is_bulky_;
  const Load load_;

  std::mutex mutex_;
  std::vector<Spilled> spilled_;  // by part
};

}  // namespace stoker
