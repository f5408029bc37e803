// Lets long-running work check for interrupts, report progress and call the host.
#pragma once

#include <chrono>
#include <cstdint>
#include <mutex>
#include <string_view>

namespace stoker {

class HostQueue;

// Installs itself on the thread that makes it, for as long as it lives.
class ThreadContext {
 public:
  ThreadContext();
  ThreadContext(const ThreadContext&) = delete;
  ThreadContext& operator=(const ThreadContext&) = delete;
  virtual ~ThreadContext();

  static ThreadContext* current();

  // Throws when the work should stop.
  virtual void check() = 0;
  virtual void progress(std::string_view /*task*/, int64_t /*done*/, int64_t /*total*/) {}

  // Set on a loader's threads, which may not run the host's code themselves.
  virtual HostQueue* host_queue() { return nullptr; }

 private:
  ThreadContext* outer_;
};

// Every wait and long loop calls check_interrupt() at least this often.
inline constexpr std::chrono::milliseconds kInterruptPeriod{50};

// Throws after Ctrl-C, or when the loader that owns this thread closes.
void check_interrupt();

// Waits for the mutex, but can be interrupted.
std::unique_lock<std::timed_mutex> lock_interruptibly(std::timed_mutex& mutex);

// `total` is 0 while it is unknown. Cheap enough to call for every file.
void report_progress(std::string_view task, int64_t done, int64_t total);

// The same as check_interrupt(), but only now and then, for loops with very quick iterations.
inline void check_interrupt_at(auto turn) {
  constexpr int kTurnsBetweenChecks = 1 << 14;
  if ((turn + 1) % kTurnsBetweenChecks == 0) check_interrupt();
}

}  // namespace stoker
