#pragma once

#include "record/columnar/cells.h"
#include "record/shard/shard_index.h"

namespace stoker {

// Where the buffers of an Arrow array of bytes lie: at offsets in a file, or at memory addresses.
struct ArrowPlace {
  int64_t rows = 0;
  int64_t offsets = 0;
  int64_t offset_size = 0;  // 4 or 8 bytes
  int64_t data = 0;
  int64_t data_size = 0;

  // The first bit of the array's validity bitmap, and of its parent's, or -1 if there are no nulls.
  int64_t validity = -1;
  int64_t parent_validity = -1;
};

// Arrow stores the offset of each value, so these need no index.
class ArrowCells final : public Cells {
 public:
  // With no `file`, the buffers are in memory that outlives this object.
  ArrowCells(ColumnContext& context, const FileEntry* file, const ArrowPlace& place)
      : context_(context), file_(file), place_(place) {}

  std::optional<Tensor> read(int64_t row, BufferPool& buffers) override;
  bool has_ranges() const override { return file_ != nullptr && !is_paged(); }
  FileRange range_of(int64_t row) override;
  void fetch_singly() override { fetches_singly_ = true; }
  int64_t page_bytes() override;

 private:
  bool is_paged() const;
  Tensor read_bytes(int64_t at, int64_t count, BufferPool* buffers) const;

  // The head has a begin and an end in the content for each row, or -1 for a null.
  std::pair<Tensor, Extent> find_rows(int64_t first, int64_t count) const;
  Page read_rows(int64_t first, int64_t count, BufferPool* buffers) const;

  ColumnContext& context_;
  const FileEntry* file_;
  const ArrowPlace place_;
  bool fetches_singly_ = false;
};

}  // namespace stoker
