// Letting go of the GIL, and what has to wait until it is back: signals, progress and warnings.
#include <unistd.h>

#include <atomic>
#include <mutex>
#include <utility>
#include <vector>

#include "base/system.h"
#include "base/thread_context.h"
#include "host.h"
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
  const nb::object log = nb::module_::import_("stoker._progress").attr("log_warning");
  for (const std::string& message : messages) log(to_python_text(message));
}

// Python ends a daemon thread that asks for the GIL during shutdown by unwinding its stack, which
// would abort the process at the first noexcept frame. Such a thread sleeps here instead.
[[gnu::noinline]] void take_gil_back(PyThreadState* state) {
  struct SleepIfUnwound {
    bool is_armed = true;
    ~SleepIfUnwound() {
      while (is_armed) pause();
    }
  } guard;
  PyEval_RestoreThread(state);
  guard.is_armed = false;
}

class ReleasedGil final : public ThreadContext {
 public:
  ReleasedGil() : state_(PyEval_SaveThread()) {}
  ~ReleasedGil() override {
    take_gil_back(state_);
    if (next_progress_ == start_ + kQuietAtFirst) return;
    try {
      nb::module_::import_("stoker._progress").attr("hide")();
    } catch (nb::python_error& error) {
      error.discard_as_unraisable("hiding the progress line");
    }
  }

  void check() override {
    const int64_t now = wall_nanoseconds();
    if (now < next_check_) return;
    next_check_ = now + kSignalPeriod;
    const HeldAgain gil(state_);
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
  }

  void progress(std::string_view task, int64_t done, int64_t total) override {
    const int64_t now = wall_nanoseconds();
    if (now < next_progress_) return;
    next_progress_ = now + kProgressPeriod;
    const HeldAgain gil(state_);
    nb::module_::import_("stoker._progress").attr("show")(to_python_text(task), done, total);
  }

 private:
  struct HeldAgain {
    explicit HeldAgain(PyThreadState* state) { take_gil_back(state); }
    ~HeldAgain() { PyEval_SaveThread(); }
  };

  PyThreadState* state_;
  int64_t start_ = wall_nanoseconds();
  int64_t next_check_ = start_ + kSignalPeriod;
  int64_t next_progress_ = start_ + kQuietAtFirst;
};

STOKER_BINDINGS(gil) {
  static_cast<void>(module);
  set_warning_handler(&keep_warning);
}

}  // namespace

void without_gil(const std::function<void()>& work) {
  {
    const ReleasedGil released;
    work();
  }
  release_dropped_objects();
  log_warnings();
}

}  // namespace stoker::python
