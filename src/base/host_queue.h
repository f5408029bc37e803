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
    std::condition_variable answered;
  };

  // The engine's side. The wait can be interrupted, which leaves the call to finish unheard.
  Value call(Handle target, const List& arguments);

  // The host's side. take() waits for a call, and gives null once the queue is closed.
  std::shared_ptr<Call> take();
  void finish(Call& call, Value result, std::exception_ptr error);
  void close();

 private:
  std::mutex mutex_;
  std::condition_variable called_;
  std::deque<std::shared_ptr<Call>> calls_;
  bool closed_ = false;
};

}  // namespace stoker
