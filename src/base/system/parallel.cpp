#include "base/system/parallel.h"

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

#include "base/fail.h"
#include "base/system/thread_context.h"

namespace stoker {
namespace {

struct SharedLoop {
  std::atomic<int64_t> next = 0;
  std::atomic<int64_t> finished = 0;
  std::atomic<bool> interrupted = false;
  std::mutex mutex;
  std::condition_variable helper_ended;
  size_t ended_helpers = 0;
  std::exception_ptr error;
  int64_t error_item = INT64_MAX;

  // Runs the next item. Returns false when none is left.
  bool run_one(int64_t count, const std::function<void(int64_t)>& work) {
    const int64_t item = next++;
    if (item >= count) return false;
    try {
      work(item);
    } catch (const Error& error) {
      // Ctrl-C arrives this way while the caller's thread waits in the host's code.
      if (error.kind() == ErrorKind::usage && !interrupted) {
        stop(count, -1);
        interrupted = true;
      }
      stop(count, item);
    } catch (...) {
      stop(count, item);
    }
    ++finished;
    return true;
  }

  void stop(int64_t count, int64_t item) {
    next = count;
    const std::lock_guard lock(mutex);
    if (item >= error_item) return;
    error = std::current_exception();
    error_item = item;
  }
};

class HelperContext final : public ThreadContext {
 public:
  HelperContext(const SharedLoop& loop, HostQueue* host) : loop_(loop), host_(host) {}

  void check() override {
    if (loop_.interrupted) fail(ErrorKind::usage, "the work was interrupted");
  }
  HostQueue* host_queue() override { return host_; }

 private:
  const SharedLoop& loop_;
  HostQueue* host_;
};

}  // namespace

void parallel_for(int64_t count, int threads, const std::function<void(int64_t)>& work,
                  const std::function<void(int64_t)>& after_each) {
  SharedLoop loop;
  ThreadContext* context = ThreadContext::current();
  HostQueue* host = context != nullptr ? context->host_queue() : nullptr;
  std::vector<std::thread> helpers;
  const auto helpers_ended = [&] {
    std::unique_lock lock(loop.mutex);
    return loop.helper_ended.wait_for(lock, kInterruptPeriod,
                                      [&] { return loop.ended_helpers == helpers.size(); });
  };
  const auto help = [&] {
    const HelperContext helper_context(loop, host);
    while (loop.run_one(count, work)) continue;
    const std::lock_guard lock(loop.mutex);
    ++loop.ended_helpers;
    loop.helper_ended.notify_one();
  };
  try {
    for (int64_t i = 1; i < std::min<int64_t>(threads, count); ++i) {
      try {
        helpers.emplace_back(help);
      } catch (const std::system_error&) {
        break;  // the system allows no more threads, and fewer will do
      }
    }
    while (loop.run_one(count, work) || !helpers_ended()) {
      check_interrupt();
      if (after_each) after_each(loop.finished);
    }
  } catch (...) {
    loop.stop(count, -1);
    loop.interrupted = true;
  }
  for (std::thread& helper : helpers) helper.join();
  if (loop.error) std::rethrow_exception(loop.error);
}

}  // namespace stoker
