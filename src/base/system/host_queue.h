// Carries calls from engine threads to the host, which is the program that embeds the engine.
//
// Engine threads never take Python's GIL, since they could then block Ctrl-C or the interpreter's
// exit. To run Python code, a thread queues a call and sleeps. A Python thread takes it, runs it,
// and posts the result or the exception. Closing the queue abandons the calls that still wait.
#pragma once

#include <condition_variable>
#include <deque>
#include <exception>
#include <memory>
#include <mutex>

#include "stoker/error.h"
#include "stoker/value.h"

namespace stoker {

// Wraps an exception that the host raised, so that the host gets the same object back.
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
    int64_t wall_mark = 0;  // when it was queued, and later when it was taken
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

  // The most calls that can wait at once. More host threads than this would be idle.
  int callers() const { return callers_; }

  // Engine threads call this. A call whose wait is interrupted still runs, but its result is lost.
  Value call(Handle target, const List& arguments);

  // Host threads call these. take() waits for a call, and returns null once the queue is closed.
  std::shared_ptr<Call> take();
  void finish(Call& call, Value result, std::exception_ptr error);
  void close();

  // Returns the totals and resets them.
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
