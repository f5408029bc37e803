// Carries calls from a loader's threads to threads of the host, so that the engine never waits for
// Python's lock.
#pragma once

#include <condition_variable>
#include <deque>
#include <exception>
#include <memory>
#include <mutex>

#include "stoker/error.h"
#include "stoker/value.h"

namespace stoker {

// An exception of the host's own, on its way back to the host.
class HostError : public Error {
 public:
  HostError(ErrorKind kind, const std::string& message, Handle exception, std::string note = {})
      : Error(kind, message), exception_(std::move(exception)), note_(std::move(note)) {}

  const Handle& exception() const { return exception_; }
  const std::string& note() const { return note_; }  // says which sample it concerns

 private:
  Handle exception_;
  std::string note_;
};

class HostQueue {
 public:
  struct Call {
    Handle target;
    List arguments;
    Value result;
    std::exception_ptr error;
    bool finished = false;
    int64_t wall_mark = 0;  // when it was made, and then when it was taken
    int64_t cpu_mark = 0;
    std::condition_variable answered;
  };

  // Nanoseconds that the host's threads spent on calls, and that calls waited for such a thread.
  struct Totals {
    int64_t wall = 0;
    int64_t cpu = 0;
    int64_t wait = 0;
  };

  explicit HostQueue(int callers) : callers_(callers) {}

  // The most calls that can be waiting at once, and so the host threads that are of use.
  int callers() const { return callers_; }

  // The engine's side. The wait can be interrupted, which leaves the call to finish unheard.
  Value call(Handle target, const List& arguments);

  // The host's side. take() waits for a call, and gives null once the queue is closed.
  std::shared_ptr<Call> take();
  void finish(Call& call, Value result, std::exception_ptr error);
  void close();

  // Since the last time this was asked.
  Totals take_totals();

 private:
  int callers_;
  std::mutex mutex_;
  std::condition_variable called_;
  std::deque<std::shared_ptr<Call>> calls_;
  Totals totals_;
  bool closed_ = false;
};

}  // namespace stoker
