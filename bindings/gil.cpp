// Releases the GIL, and takes it back for signals, progress and warnings.
#include <unistd.h>

#include <atomic>
#include <mutex>
#include <utility>
#include <vector>

#include "base/system/system.h"
#include "base/system/thread_context.h"
#include "calling.h"
#include "host.h"
#include "pillow.h"
#include "stoker/warning.h"

namespace stoker::python {
namespace {

constexpr int64_t kSignalPeriod = 40'000'000;     // nanoseconds
constexpr int64_t kQuietAtFirst = 1'000'000'000;  // so that quick work prints nothing
constexpr int64_t kProgressPeriod = 200'000'000;

std::mutex warnings_mutex;
std::vector<std::string> pending_warnings;
std::atomic<bool> has_warnings = false;

void keep_warning(const std::string& message) {
  const std::lock_guard lock(warnings_mutex);
  pending_warnings.push_back(message);
  has_warnings = true;
}

void log_warnings() {
  if (!has_warnings.exchange(false)) return;
  std::unique_lock lock(warnings_mutex);
  const std::vector<std::string> messages = std::exchange(pending_warnings, {});
  lock.unlock();
  for (const std::string& message : messages) {
    call_python("stoker._progress", "log_warning", to_python_text(message));
  }
}

thread_local PyThreadState* state_set_aside = nullptr;

// `function` calls only Python's C API, so only the end of this thread can unwind through it.
template <class Function>
[[gnu::noinline]] void sleep_if_ended_in(const Function& function) {
  struct SleepIfUnwound {
    bool is_armed = true;
    ~SleepIfUnwound() {
      while (is_armed) pause();
    }
  } guard;
  function();
  guard.is_armed = false;
}

template <class Function>
nb::object new_reference_from(const Function& function) {
  PyObject* result = nullptr;
  sleep_if_ended_in([&] { result = function(); });
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

void release_gil() { state_set_aside = PyEval_SaveThread(); }

void take_gil_back() {
  sleep_if_ended_in([] { PyEval_RestoreThread(std::exchange(state_set_aside, nullptr)); });
}

class ReleasedGil final : public ThreadContext {
 public:
  ReleasedGil() { release_gil(); }
  ~ReleasedGil() override {
    take_gil_back();
    if (next_progress_ == start_ + kQuietAtFirst) return;
    try {
      call_python("stoker._progress", "hide");
    } catch (nb::python_error& error) {
      error.discard_as_unraisable("hiding the progress line");
    }
  }

  void check() override {
    const int64_t now = wall_nanoseconds();
    if (now < next_check_) return;
    next_check_ = now + kSignalPeriod;
    const HeldGil gil;
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
    start_pillow_threads();
  }

  void progress(std::string_view task, int64_t done, int64_t total) override {
    const int64_t now = wall_nanoseconds();
    if (now < next_progress_) return;
    next_progress_ = now + kProgressPeriod;
    const HeldGil gil;
    call_python("stoker._progress", "show", to_python_text(task), done, total);
  }

 private:
  int64_t start_ = wall_nanoseconds();
  int64_t next_check_ = start_ + kSignalPeriod;
  int64_t next_progress_ = start_ + kQuietAtFirst;
};

STOKER_BINDINGS(gil) {
  static_cast<void>(module);
  set_warning_handler(&keep_warning);
}

}  // namespace

HeldGil::HeldGil() : resumed_(state_set_aside != nullptr) {
  if (resumed_) {
    take_gil_back();
  } else {
    sleep_if_ended_in([&] { earlier_ = PyGILState_Ensure(); });
  }
}

HeldGil::~HeldGil() { resumed_ ? release_gil() : PyGILState_Release(earlier_); }

bool is_python_thread() { return state_set_aside != nullptr || PyGILState_Check() != 0; }

nb::object import_name(const char* module, const char* name) {
  return new_reference_from([&] { return PyImport_ImportModule(module); }).attr(name);
}

nb::object call_with(nb::handle function, const nb::tuple& arguments) {
  return new_reference_from([&] { return PyObject_CallObject(function.ptr(), arguments.ptr()); });
}

void without_gil(const std::function<void()>& work) {
  {
    const ReleasedGil released;
    work();
  }
  release_dropped_objects();
  log_warnings();
}

}  // namespace stoker::python
