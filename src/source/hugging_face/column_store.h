// The columns of a data set in Parquet or Arrow, as the host has described them.
//
// The host reads the footers, the schema and the data set's card, for which it has pyarrow. Its
// plan, which python/stoker/_sources/hugging_face/plan.py writes, says where the engine can read
// values by itself. The host decodes all other values on request.
#pragma once

#include <memory>

#include "record/columnar/loaded_column.h"

namespace stoker {

// Takes the arguments of the source `huggingface`.
using PlanDataSet = Value (*)(const Dict& arguments, const StoragePointer& storage);
void set_data_set_planner(PlanDataSet planner);
Value plan_data_set(const Dict& arguments, const StoragePointer& storage);

std::vector<int64_t> integers_in(const Value& list_or_tensor);
Shape shape_in(const Value& extents);

class ColumnStore {
 public:
  ColumnStore(const Value& plan, StoragePointer storage);

  const std::vector<int64_t>& part_ends() const { return part_ends_; }

  // Empty for a null. An error gives the cause; the caller adds the file, the row and the column.
  std::optional<Tensor> read(size_t column, int64_t row, BufferPool& buffers) const;

  // As those of Cells.
  bool has_ranges(size_t column) const;
  FileRange range_of(size_t column, int64_t row) const;

  // Chooses where the column's pages are kept, and returns as Cells::page_bytes() does.
  int64_t plan_pages(size_t column);

 private:
  struct Stretch {
    int64_t first_row;
    int64_t rows;
    std::unique_ptr<Cells> cells;
  };

  struct Column {
    std::vector<Stretch> stretches;  // in order; `loaded` has the rows that they leave out
    std::unique_ptr<LoadedColumn> loaded;
    int64_t loaded_page_bytes = 0;
    bool fits_on_disk = false;
  };

  const Stretch* stretch_with(size_t column, int64_t row) const;
  void add_column(const Value& described);

  Handle host_;
  ColumnContext context_;
  std::vector<FileEntry> files_;
  std::vector<int64_t> part_ends_;
  std::vector<Column> columns_;
};

}  // namespace stoker
