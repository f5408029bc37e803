#include "engine/read_plan.h"

#include <algorithm>

namespace stoker {
namespace {

constexpr int64_t kLongestRunBytes = 4 << 20;
constexpr int64_t kMostPlannedRows = 1 << 16;
constexpr int64_t kFirstPlanDivisor = 16;
constexpr int64_t kPlanGrowth = 2;  // rows, for each that is asked for

}  // namespace

ReadPlan::ReadPlan(const Order& order, const BatchSchedule& schedule, int64_t sample_bytes,
                   int64_t budget)
    : order_(order),
      schedule_(schedule),
      longest_run_(std::max<int64_t>(kLongestRunBytes / sample_bytes, 1)),
      most_rows_(std::min(
          {budget / sample_bytes, kMostPlannedRows, schedule.samples / schedule.world + 1})) {}

std::vector<Neighbours> ReadPlan::neighbours_in(Cursor batch) {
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
  std::vector<Neighbours> rows(schedule_.slice_at(batch.position).rows);
  for (Neighbours& row : rows) {
    const int64_t index = planned_.front().index;
    const std::shared_ptr<Stretch> stretch = std::move(planned_.front().stretch);
    planned_.pop_front();
    const int64_t end = stretch->first + stretch->length;
    const auto growing = growing_.find(end);
    if (growing != growing_.end() && growing->second == stretch) growing_.erase(growing);
    row = {index - stretch->first, end - index - 1, {stretch, &stretch->read}};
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
    const auto stretch = continued ? continued.mapped() : std::make_shared<Stretch>();
    if (stretch->length++ == 0) stretch->first = index;
    if (stretch->length < longest_run_) growing_[index + 1] = stretch;
    planned_.push_back({index, stretch});
  }
  unplanned_ = schedule_.after(unplanned_);
}

}  // namespace stoker
