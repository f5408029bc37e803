#pragma once

#include <cstdint>
#include <span>

#include "image/codec/jpeg/streams.h"

namespace stoker::jpeg {

enum class Progress : uint8_t { running, finished, failed };

// Runs tasks 0 to `task_count` - 1 on the streams, and returns whether all succeeded.
// `start(stream)` opens the first window of stream.task. `resume(stream)` is called whenever
// `advance` stops at that stream, and says whether its task goes on.
template <size_t kStreamCount, class AnyStream, class Start, class Resume>
bool run_tasks(int task_count,
               AnyStream& (*advance)(const HuffmanTables&, const uint8_t*, std::span<AnyStream>),
               const HuffmanTables& tables, const uint8_t* data, Start start, Resume resume) {
  AnyStream streams[kStreamCount];
  size_t busy = 0;
  for (int next_task = 0; busy > 0 || next_task < task_count;) {
    for (; busy < kStreamCount && next_task < task_count; ++busy) {
      streams[busy].task = next_task++;
      start(streams[busy]);
    }
    AnyStream& stopped = advance(tables, data, std::span(streams, busy));
    const Progress progress = resume(stopped);
    if (progress == Progress::failed) return false;
    if (progress == Progress::finished) stopped = streams[--busy];
  }
  return true;
}

}  // namespace stoker::jpeg
