#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "stoker/value.h"

namespace stoker {

enum class Stage : uint8_t {
  read,
  plan,
  decode,
  transform,
  python,
  collate,
  upload,
  device_decode,
  device_transform,
};

// Nanoseconds.
struct Elapsed {
  int64_t wall = 0;
  int64_t cpu = 0;
};

// Times the stretches of one thread's work.
class Stopwatch {
 public:
  Stopwatch() { lap(); }

  // Since the last lap.
  Elapsed lap();

 private:
  Elapsed last_;
};

// A loader's totals. Threads add to them once a group of samples, which keeps the cost under 1%.
class LoaderStatistics {
 public:
  void add(Stage stage, Elapsed elapsed, int64_t bytes = 0);

  // Time for which the next stage stood idle, waiting for this one.
  void add_wait(Stage stage, int64_t nanoseconds) { totals_of(stage).wait += nanoseconds; }

  void add_delivery(int64_t samples, int64_t waited_nanoseconds);
  void add_bad_sample() { ++bad_samples_; }

  Dict report() const;

 private:
  struct Totals {
    std::atomic<int64_t> wall = 0;
    std::atomic<int64_t> cpu = 0;
    std::atomic<int64_t> bytes = 0;
    std::atomic<int64_t> wait = 0;
  };

  Totals& totals_of(Stage stage) { return stages_[static_cast<size_t>(stage)]; }

  std::array<Totals, 9> stages_;
  std::atomic<int64_t> batches_ = 0;
  std::atomic<int64_t> samples_ = 0;
  std::atomic<int64_t> bad_samples_ = 0;
  std::atomic<int64_t> wait_ = 0;
};

}  // namespace stoker
