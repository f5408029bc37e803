#pragma once

#include <concepts>

#include "base/system/thread_context.h"

namespace stoker {

// Checks for an interrupt now and then, in a long loop whose iterations are too quick to check
// each.
inline void check_interrupt_at(std::integral auto turn) {
  constexpr int kTurnsBetweenChecks = 1 << 14;
  if ((turn + 1) % kTurnsBetweenChecks == 0) check_interrupt();
}

}  // namespace stoker
