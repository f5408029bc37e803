#pragma once

#include <deque>
#include <memory>
#include <unordered_map>
#include <vector>

#include "order/batch_schedule.h"
#include "record/shard/record_reader.h"

namespace stoker {

// Looks ahead through this rank's batches for samples with consecutive numbers, and gives them one
// SharedFetch. It works for any order, and no byte is fetched for another rank.
class ReadPlan {
 public:
  // `budget` bounds the bytes that are fetched before their samples are due.
  ReadPlan(const Order& order, const BatchSchedule& schedule, int64_t sample_bytes, int64_t budget);

  // One for each row. Quick when batches are asked for in turn; not for several threads at once.
  std::vector<std::shared_ptr<SharedFetch>> fetches_for(Cursor batch);

 private:
  void plan_next_batch();

  const Order& order_;
  const BatchSchedule schedule_;
  const int64_t sample_bytes_;
  const int64_t most_rows_;
  int64_t rows_ = 0;  // to look ahead; few at first, so that the first batch comes soon
  Cursor next_{-1, 0};
  Cursor unplanned_;
  std::deque<std::shared_ptr<SharedFetch>> planned_;  // by row

  // A fetch grows until its first row is handed out. The key is the sample that would extend it.
  std::unordered_map<int64_t, std::shared_ptr<SharedFetch>> growing_;
};

}  // namespace stoker
