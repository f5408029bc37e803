#pragma once

#include <cstdint>
#include <optional>

#include "order/order.h"
#include "stoker/cursor.h"

namespace stoker {

// One rank's rows of a global batch.
struct BatchSlice {
  int64_t first = 0;  // the position of row 0
  int rows = 0;
  int real_rows = 0;  // the rest are padding, which repeats samples from the epoch's start
};

// Cuts an epoch's global stream into global batches, and each of those into a slice for each rank.
// Every rank gets the same number of batches, and the same number of rows in each.
struct BatchSchedule {
  int64_t samples = 0;  // an epoch, over all ranks; or kEndless
  int batch_size = 1;
  int rank = 0;
  int world = 1;
  bool drop_last = false;
  bool pad_last = false;

  // The order's position p belongs to cursor p % cursors. A global batch lists its samples cursor
  // by cursor, so that each rank's slice holds cursors of its own.
  int cursors = 1;

  // If the batches are repeated, the samples in one pass. No batch spans two passes.
  int64_t pass = kEndless;

  int64_t global_batch() const { return int64_t{batch_size} * world; }
  std::optional<int64_t> batches() const;
  bool has_batch_at(int64_t position) const;
  BatchSlice slice_at(int64_t position) const;
  int64_t step_at(Cursor cursor) const;

  // Where the epoch's batch number `batch` starts.
  int64_t position_of(int64_t batch) const;

  // The samples of the rows from `first` on.
  void look_up(const Order& order, Cursor first, std::span<int64_t> indices) const;

  // The next batch, which after an epoch's last is the first of the next.
  Cursor after(Cursor cursor) const;

 private:
  int64_t batches_in(int64_t count) const;
  int64_t batches_before(int64_t position) const;
  int64_t end_of_pass(int64_t position) const;
};

}  // namespace stoker
