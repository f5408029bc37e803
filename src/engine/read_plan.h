#pragma once

#include <deque>
#include <memory>
#include <unordered_map>
#include <vector>

#include "order/batch_schedule.h"
#include "storage/shared_read.h"

namespace stoker {

// Looks ahead through this rank's batches for samples with consecutive numbers, which remote shards
// then fetch in one request. It works for any order, and no byte is fetched for another rank.
class ReadPlan {
 public:
  // `budget` bounds the bytes that are fetched before their samples are due.
  ReadPlan(const Order& order, const BatchSchedule& schedule, int64_t sample_bytes, int64_t budget);

  // One for each row. Quick when batches are asked for in turn; not for several threads at once.
  std::vector<Neighbours> neighbours_in(Cursor batch);

 private:
  // It grows until its first sample is asked for.
  struct Stretch {
    int64_t first = 0;
    int64_t length = 0;
    SharedRead read = {};
  };

  struct Row {
    int64_t index;
    std::shared_ptr<Stretch> stretch;
  };

  void plan_next_batch();

  const Order& order_;
  const BatchSchedule schedule_;
  const int64_t longest_run_;
  const int64_t most_rows_;
  int64_t rows_ = 0;  // to look ahead; few at first, so that the first batch comes soon
  Cursor next_{-1, 0};
  Cursor unplanned_;
  std::deque<Row> planned_;
  std::unordered_map<int64_t, std::shared_ptr<Stretch>> growing_;  // by the sample that is next
};

}  // namespace stoker
