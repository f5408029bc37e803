// Ops know nothing of schedules. An op with one among its arguments is wrapped in an operation that
// makes and binds the plain op anew for each epoch or step, from the values that hold then.
#pragma once

#include "op/operation.h"

namespace stoker {

// Null if no argument holds a schedule. Otherwise it checks the arguments at every time that a
// schedule lists, and completes `op` with the defaults.
std::unique_ptr<Operation> create_scheduled(Tagged& op);

}  // namespace stoker
