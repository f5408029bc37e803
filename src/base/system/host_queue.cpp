#include "base/system/host_queue.h"

#include <utility>

#include "base/fail.h"
#include "base/system/system.h"
#include "base/system/thread_context.h"

namespace stoker {

Value HostQueue::call(Handle target, const List& arguments) {
  const auto call = std::make_shared<Call>();
  call->target = std::move(target);
  call->arguments = arguments;
  call->wall_mark = wall_nanoseconds();
  std::unique_lock lock(mutex_);
  if (!closed_) calls_.push_back(call);
  called_.notify_one();
  while (!call->finished) {
    if (closed_) fail(ErrorKind::usage, "the loader was closed");
    check_interrupt();
    call->answered.wait_for(lock, kInterruptPeriod);
  }
  if (call->error) std::rethrow_exception(call->error);
  return call->result;
}

std::shared_ptr<HostQueue::Call> HostQueue::take() {
  std::unique_lock lock(mutex_);
  called_.wait(lock, [&] { return closed_ || !calls_.empty(); });
  if (closed_) return nullptr;
  std::shared_ptr<Call> call = std::move(calls_.front());
  calls_.pop_front();
  const int64_t made = std::exchange(call->wall_mark, wall_nanoseconds());
  totals_.wait += call->wall_mark - made;
  call->cpu_mark = thread_cpu_nanoseconds();
  return call;
}

void HostQueue::finish(Call& call, Value result, std::exception_ptr error) {
  const std::lock_guard lock(mutex_);
  call.result = std::move(result);
  call.error = std::move(error);
  call.finished = true;
  totals_.wall += wall_nanoseconds() - call.wall_mark;
  totals_.cpu += thread_cpu_nanoseconds() - call.cpu_mark;
  call.answered.notify_one();
}

void HostQueue::close() {
  const std::lock_guard lock(mutex_);
  closed_ = true;
  for (const auto& call : calls_) call->answered.notify_one();
  calls_.clear();
  called_.notify_all();
}

HostQueue::Totals HostQueue::take_totals() {
  const std::lock_guard lock(mutex_);
  return std::exchange(totals_, {});
}

}  // namespace stoker
