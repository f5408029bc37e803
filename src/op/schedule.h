// A schedule stands where a number would among an op's arguments, and gives it a value for each
// epoch or step. It is written {"schedule": [[time, value], ...], "by": ..., "interpolate": ...}.
#pragma once

#include <array>
#include <functional>

#include "base/params/parameters.h"
#include "base/text.h"

namespace stoker {

enum class Clock : uint8_t { epoch, step };
STOKER_NAMES(Clock, "epoch", "step")

// The epoch and the step, by Clock.
using Moment = std::array<int64_t, 2>;

struct Schedule {
  std::vector<int64_t> times;  // rising
  List values;
  Clock clock = Clock::epoch;
  bool interpolate = false;

  // Throws unless the description is that of a schedule.
  explicit Schedule(const Value& description);

  // Before the first time that is the first value. With `whole`, interpolated numbers are rounded.
  Value at(Moment moment, bool whole) const;
};

// The argument with each schedule in it replaced. The ops inside it keep theirs.
Value replace_schedules(const Value& argument,
                        const std::function<Value(const Schedule&)>& replace);

}  // namespace stoker
