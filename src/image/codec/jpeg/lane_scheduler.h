#pragma once

#include <cstdint>
#include <span>

#include "image/codec/jpeg/lanes.h"

namespace stoker::jpeg {

enum class Progress : uint8_t { running, finished, failed };

// Keeps the lanes busy with tasks 0 to `task_count` - 1, and says whether none failed.
// `start(lane)` opens the first window of lane.task. `resume(lane)` is called whenever `advance`
// stops at that lane, and either lets it run on or ends its task.
template <size_t kLaneCount, class AnyLane, class Start, class Resume>
bool run_tasks(int task_count,
               AnyLane& (*advance)(const HuffmanTables&, const uint8_t*, std::span<AnyLane>),
               const HuffmanTables& tables, const uint8_t* data, Start start, Resume resume) {
  AnyLane lanes[kLaneCount];
  size_t busy = 0;
  for (int next_task = 0; busy > 0 || next_task < task_count;) {
    for (; busy < kLaneCount && next_task < task_count; ++busy) {
      lanes[busy].task = next_task++;
      start(lanes[busy]);
    }
    AnyLane& stopped = advance(tables, data, std::span(lanes, busy));
    const Progress progress = resume(stopped);
    if (progress == Progress::failed) return false;
    if (progress == Progress::finished) stopped = lanes[--busy];
  }
  return true;
}

}  // namespace stoker::jpeg
