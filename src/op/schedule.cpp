#include "op/schedule.h"

#include <algorithm>

#include "base/elements.h"
#include "base/fail.h"
#include "base/lists.h"

namespace stoker {
namespace {

bool is_numeric(const Value& value) {
  const List* items = value.list();
  return items != nullptr ? std::ranges::all_of(*items, is_numeric)
                          : std::isfinite(number_in(value));
}

Value between_values(const Value& from, const Value& to, double share, bool whole) {
  if (from.list() == nullptr && to.list() == nullptr) {
    const double number = std::lerp(number_in(from), number_in(to), share);
    return whole ? Value(static_cast<int64_t>(std::llround(number))) : Value(number);
  }
  const List first = items_of(from);
  const List second = items_of(to);
  if (first.size() != second.size()) {
    fail(ErrorKind::argument, "schedule: cannot interpolate between {} and {}.", from.to_string(),
         to.to_string());
  }
  List items;
  for (size_t i = 0; i < first.size(); ++i)
    items.push_back(between_values(first[i], second[i], share, whole));
  return items;
}

}  // namespace

Schedule::Schedule(const Value& description) {
  std::vector<std::vector<Value>> points;
  Parameters parameters;
  parameters.required("schedule", points, "Pairs of a time and a value.");
  parameters.optional("by", clock, "What the times count.");
  parameters.optional("interpolate", interpolate, "Go from one value to the next in a line.");
  parameters.assign("schedule", *description.dict());
  if (points.empty())
    fail(ErrorKind::argument, "schedule needs values, as in {{0: 128, 20: 224}}.");
  for (const std::vector<Value>& point : points) {
    int64_t time = 0;
    if (point.size() != 2 || !Argument<int64_t>::parse(point[0], time) ||
        time > (int64_t{1} << 53) || time <= (times.empty() ? -1 : times.back()) ||
        !is_numeric(point[1])) {
      fail(ErrorKind::argument,
           "schedule takes rising whole numbers from 0, each with a number or a tuple of numbers; "
           "got {}.",
           Value(point).to_string());
    }
    if (interpolate && !values.empty()) between_values(values.back(), point[1], 0, false);
    times.push_back(time);
    values.push_back(point[1]);
  }
}

Value Schedule::at(Moment moment, bool whole) const {
  const int64_t time = moment[static_cast<size_t>(clock)];
  const auto next = std::ranges::upper_bound(times, time) - times.begin();
  if (next == 0) return values.front();
  if (!interpolate || next == std::ssize(times) || time == times[next - 1]) return values[next - 1];
  const double share = static_cast<double>(time - times[next - 1]) /
                       static_cast<double>(times[next] - times[next - 1]);
  return between_values(values[next - 1], values[next], share, whole);
}

Value replace_schedules(const Value& argument,
                        const std::function<Value(const Schedule&)>& replace) {
  if (!argument["schedule"].is_null() && argument["op"].is_null())
    return replace(Schedule(argument));
  if (argument.list() == nullptr) return argument;
  return mapped(*argument.list(), [&](const Value& x) { return replace_schedules(x, replace); });
}

}  // namespace stoker
