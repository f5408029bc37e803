#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "order/order.h"
#include "stoker/cursor.h"

namespace stoker {

// One rank's rows of a global batch.
struct BatchSlice {
  int64_t first = 0;  // the position of row 0
  int rows = 0;
  int real_rows = 0;  // the rest are padding, which repeats samples from the epoch's start
};

// Says which positions of an epoch's global stream make up each batch of one rank.
//
// The stream is cut into global batches of batch_size * world positions, and each of those into one
// slice for each rank. Every rank gets the same number of batches and of rows, so collective
// operations never hang; a short last batch is padded or dropped. It is all arithmetic on an epoch
// and a position, so a loader can resume from those two numbers, with any number of ranks.
struct BatchSchedule {
  int64_t samples = 0;  // in one epoch, over all ranks; or kEndless
  int batch_size = 1;
  int rank = 0;
  int world = 1;
  bool drop_last = false;
  bool pad_last = false;

  // A block shuffle interleaves this many substreams. A global batch is sorted by substream, so
  // that each rank reads its own substreams and no two ranks fetch the same block.
  int substreams = 1;

  // If the batches are repeated, the samples in one pass. No batch spans two passes.
  int64_t pass = kEndless;

  // Where each batch starts and the last one ends, if a batch sampler chose their sizes. The ranks
  // then take whole batches in turn, and the first batches again if there are too few for a round.
  std::shared_ptr<const std::vector<int64_t>> starts = nullptr;

  int64_t global_batch() const { return int64_t{batch_size} * world; }
  std::optional<int64_t> batches() const;
  bool has_batch_at(int64_t position) const;
  BatchSlice slice_at(int64_t position) const;
  int64_t step_at(Cursor cursor) const;

  // Where the epoch's batch number `batch` starts.
  int64_t position_of(int64_t batch) const;

  // Fills `indices` with the sample numbers of the rows from `first` on.
  void look_up(const Order& order, Cursor first, std::span<int64_t> indices) const;

  // Returns the start of the next batch, which may be in the next epoch.
  Cursor after(Cursor cursor) const;

 private:
  int64_t starts_before(int64_t position) const;
  int64_t batches_in(int64_t count) const;
  int64_t batches_before(int64_t position) const;
  int64_t end_of_pass(int64_t position) const;
};

}  // namespace stoker
