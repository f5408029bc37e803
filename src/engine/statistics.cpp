#include "engine/statistics.h"

#include <algorithm>
#include <utility>

#include "base/system/system.h"

namespace stoker {

namespace {

// Reading a thread's CPU clock is a system call, which costs as much as a small sample's work. So
// for this long after one, the thread is taken to have kept running.
constexpr int64_t kAssumedBusyNanoseconds = 50'000;

Elapsed thread_clocks() {
  thread_local Elapsed measured;
  const int64_t wall = wall_nanoseconds();
  if (wall - measured.wall > kAssumedBusyNanoseconds) measured = {wall, thread_cpu_nanoseconds()};
  return {wall, measured.cpu + wall - measured.wall};
}

}  // namespace

Elapsed Stopwatch::lap() {
  const Elapsed before = std::exchange(last_, thread_clocks());
  return {last_.wall - before.wall, std::max<int64_t>(last_.cpu - before.cpu, 0)};
}

void LoaderStatistics::add(Stage stage, Elapsed elapsed, int64_t bytes) {
  Totals& totals = totals_of(stage);
  totals.wall += elapsed.wall;
  totals.cpu += elapsed.cpu;
  totals.bytes += bytes;
}

void LoaderStatistics::add_delivery(int64_t samples, int64_t waited_nanoseconds) {
  ++batches_;
  samples_ += samples;
  wait_ += waited_nanoseconds;
}

Dict LoaderStatistics::report() const {
  constexpr std::array kNames = {"read",    "plan",   "decode",        "transform",       "python",
                                 "collate", "upload", "device_decode", "device_transform"};
  const auto seconds = [](int64_t nanoseconds) { return static_cast<double>(nanoseconds) * 1e-9; };
  Dict stages;
  for (size_t i = 0; i < stages_.size(); ++i) {
    const Totals& totals = stages_[i];
    if (i >= static_cast<size_t>(Stage::upload) && totals.wall == 0) continue;
    stages.emplace_back(kNames[i], Dict{{"wall_seconds", seconds(totals.wall)},
                                        {"cpu_seconds", seconds(totals.cpu)},
                                        {"bytes", totals.bytes.load()},
                                        {"wait_seconds", seconds(totals.wait)}});
  }
  return {{"batches", batches_.load()},
          {"samples", samples_.load()},
          {"bad_samples", bad_samples_.load()},
          {"wait_seconds", seconds(wait_)},
          {"stages", std::move(stages)}};
}

}  // namespace stoker
