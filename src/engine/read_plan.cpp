#include "engine/read_plan.h"

#include <algorithm>

namespace stoker {
namespace {

constexpr int64_t kMostPlannedRows = 1 << 16;
constexpr int64_t kFirstPlanDivisor = 16;
constexpr int64_t kPlanGrowth = 2;  // rows, for each that is asked for

}  // namespace

ReadPlan::ReadPlan(const Order& order, const BatchSchedule& schedule, int64_t sample_bytes,
                   int64_t budget)
    : order_(order),
      schedule_(schedule),
      sample_bytes_(sample_bytes),
      most_rows_(std::min(
          {budget / sample_bytes, kMostPlannedRows, schedule.samples / schedule.world + 1})) {}

std::vector<std::shared_ptr<SharedFetch>> ReadPlan::fetches_for(Cursor batch) {
  if (batch != next_) {
    planned_.clear();
    growing_.clear();
    unplanned_ = batch;
    rows_ = most_rows_ / kFirstPlanDivisor;
  }
  if (planned_.empty()) plan_next_batch();
  while (std::ssize(planned_) + schedule_.batch_size <= rows_ && unplanned_.position > 0) {
    plan_next_batch();
  }
  std::vector<std::shared_ptr<SharedFetch>> rows(schedule_.slice_at(batch.position).rows);
  for (std::shared_ptr<SharedFetch>& fetch : rows) {
    fetch = std::move(planned_.front());
    planned_.pop_front();
    const auto growing = growing_.find(fetch->first + fetch->count);
    if (growing != growing_.end() && growing->second == fetch) growing_.erase(growing);
  }
  next_ = schedule_.after(batch);
  rows_ = std::min(rows_ + kPlanGrowth * std::ssize(rows), most_rows_);
  return rows;
}

void ReadPlan::plan_next_batch() {
  const BatchSlice slice = schedule_.slice_at(unplanned_.position);
  std::vector<int64_t> indices(slice.rows);
  schedule_.look_up(order_, {unplanned_.epoch, slice.first}, indices);
  for (const int64_t index : indices) {
    const auto continued = growing_.extract(index);
    const auto fetch = continued ? continued.mapped() : std::make_shared<SharedFetch>();
    if (fetch->count++ == 0) fetch->first = index;
    if (fetch->count < kLongestSharedFetch / sample_bytes_) growing_[index + 1] = fetch;
    planned_.push_back(fetch);
  }
  unplanned_ = schedule_.after(unplanned_);
}

}  // namespace stoker
