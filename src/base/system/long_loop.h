#pragma once

#include <concepts>

#include "base/system/thread_context.h"

namespace stoker {

// For a loop over every sample, each of whose turns is too quick to be worth a check of its own.
inline void check_interrupt_at(std::integral auto turn) {
  constexpr int kTurnsBetweenChecks = 1 << 14;
  if ((turn + 1) % kTurnsBetweenChecks == 0) check_interrupt();
}

}  // namespace stoker
