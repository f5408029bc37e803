#include "base/system/thread_context.h"

namespace stoker {
namespace {

thread_local ThreadContext* current_context = nullptr;

}  // namespace

ThreadContext::ThreadContext() : outer_(current_context) { current_context = this; }
ThreadContext::~ThreadContext() { current_context = outer_; }
ThreadContext* ThreadContext::current() { return current_context; }

void check_interrupt() {
  if (current_context != nullptr) current_context->check();
}

std::unique_lock<std::timed_mutex> lock_interruptibly(std::timed_mutex& mutex) {
  std::unique_lock lock(mutex, std::try_to_lock);
  while (!lock && !lock.try_lock_until(std::chrono::system_clock::now() + kInterruptPeriod)) {
    check_interrupt();
  }
  return lock;
}

void report_progress(std::string_view task, int64_t done, int64_t total) {
  if (current_context != nullptr) current_context->progress(task, done, total);
}

}  // namespace stoker
