#include "engine/read_plan.h"

#include <algorithm>
#include <unordered_map>

namespace stoker {
namespace {

constexpr int64_t kLongestRunBytes = 4 << 20;
constexpr int64_t kMostPlannedRows = 1 << 16;
constexpr int64_t kFirstPlanDivisor = 16;

}  // namespace

ReadPlan::ReadPlan(const Order& order, const Timetable& timetable, int64_t sample_bytes,
                   int64_t budget)
    : order_(order),
      timetable_(timetable),
      longest_run_(std::max<int64_t>(kLongestRunBytes / sample_bytes, 1)),
      most_rows_(std::min(
          {budget / sample_bytes, kMostPlannedRows, timetable.samples / timetable.world + 1})) {}

std::vector<Neighbours> ReadPlan::neighbours_in(Cursor batch) {
  if (batch != next_) {
    planned_.clear();
    rows_ = most_rows_ / kFirstPlanDivisor;
  }
  if (planned_.empty()) plan_from(batch);
  std::vector<Neighbours> rows = std::move(planned_.front());
  planned_.pop_front();
  next_ = timetable_.after(batch);
  return rows;
}

void ReadPlan::plan_from(Cursor batch) {
  struct Stretch {
    int64_t length = 0;
    std::shared_ptr<SharedRead> shared = std::make_shared<SharedRead>();
  };
  std::deque<Stretch> stretches;
  std::unordered_map<int64_t, Stretch*> awaiting;  // by the sample that would continue them
  std::vector<const Stretch*> stretch_of_row;
  do {
    const BatchSlice slice = timetable_.slice_at(batch.position);
    std::vector<int64_t> indices(slice.rows);
    timetable_.look_up(order_, {batch.epoch, slice.first}, indices);
    std::vector<Neighbours>& rows = planned_.emplace_back();
    for (const int64_t index : indices) {
      const auto continued = awaiting.extract(index);
      Stretch& stretch = continued ? *continued.mapped() : stretches.emplace_back();
      rows.push_back({stretch.length++, 0, stretch.shared});
      stretch_of_row.push_back(&stretch);
      if (stretch.length < longest_run_) awaiting[index + 1] = &stretch;
    }
    batch = timetable_.after(batch);
  } while (std::ssize(stretch_of_row) + timetable_.batch_size <= rows_ && batch.position > 0);

  auto stretch = stretch_of_row.begin();
  for (std::vector<Neighbours>& rows : planned_) {
    for (Neighbours& row : rows) row.after = (*stretch++)->length - row.before - 1;
  }
  rows_ = std::min(2 * rows_ + 1, most_rows_);
}

}  // namespace stoker
