// Pillow for the engine, through stoker._io.pillow.
//
// Any loader may meet a file that needs Pillow, but most never do, so no Python threads are started
// for it in advance. An engine thread queues its call, and the Python thread that is waiting for
// the engine notices the next time that it checks for signals, and starts a thread to serve it.
#include "pillow.h"

#include <nanobind/stl/shared_ptr.h>
#include <pthread.h>

#include <atomic>

#include "base/system/host_queue.h"
#include "calling.h"
#include "host.h"
#include "image/codec/host_codec.h"

namespace stoker::python {
namespace {

struct PillowThreads {
  std::shared_ptr<HostQueue> queue = std::make_shared<HostQueue>(0);
  std::atomic<int> callers = 0;
  std::atomic<int> started = 0;  // Only a thread that holds the GIL changes this.
};

// Never destroyed, since the threads outlive the interpreter. A forked child has none of them.
PillowThreads*& pillow_threads() {
  static PillowThreads* threads = [] {
    pthread_atfork(nullptr, nullptr, [] { pillow_threads() = new PillowThreads; });
    return new PillowThreads;
  }();
  return threads;
}

Value call_pillow(const Handle& target, const List& arguments) {
  try {
    if (is_python_thread()) return target->call(arguments);
    struct Waiting {
      PillowThreads& threads = *pillow_threads();
      Waiting() { ++threads.callers; }
      ~Waiting() { --threads.callers; }
    } waiting;
    return waiting.threads.queue->call(target, arguments);
  } catch (const HostError& error) {
    if (error.kind() != ErrorKind::decode) throw;
    fail(ErrorKind::decode, "{}", error.what());  // The caller can then add the file's name.
  }
}

STOKER_BINDINGS(pillow) {
  module.def("set_image_codec",
             [](const nb::callable& codec) { set_host_codec(hold(codec), &call_pillow); });
}

}  // namespace

void start_pillow_threads() {
  PillowThreads& threads = *pillow_threads();
  while (threads.started < threads.callers) {
    ++threads.started;
    try {
      call_python("stoker._io.pillow", "start_thread", threads.queue);
    } catch (...) {
      --threads.started;
      throw;
    }
  }
}

}  // namespace stoker::python
