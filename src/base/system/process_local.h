#pragma once

#include <atomic>
#include <memory>

#include "base/system/system.h"

namespace stoker {

// A value that each process makes for itself on first use. A forked child abandons the parent's,
// whose locks may be held by threads that no longer exist.
template <class T>
class ProcessLocal {
 public:
  ProcessLocal() = default;
  ProcessLocal(const ProcessLocal&) = delete;
  ProcessLocal& operator=(const ProcessLocal&) = delete;

  ~ProcessLocal() {
    Held* held = held_;
    if (is_own(held)) delete held;
  }

  // Threads that race may each make one, and all get the one that is kept.
  T& get(const auto&... arguments) {
    Held* held = held_;
    if (is_own(held)) return held->value;
    auto own = std::make_unique<Held>(arguments...);
    return (held_.compare_exchange_strong(held, own.get()) ? own.release() : held)->value;
  }

 private:
  struct Held {
    explicit Held(const auto&... arguments) : value(arguments...) {}

    const uint64_t process = process_generation();
    T value;
  };

  static bool is_own(const Held* held) {
    return held != nullptr && held->process == process_generation();
  }

  std::atomic<Held*> held_ = nullptr;
};

}  // namespace stoker
