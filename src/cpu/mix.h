#pragma once

#include "program/compose.h"

namespace stoker {

void run_compose(const Compose& compose, std::byte* first, std::byte* second);

}  // namespace stoker
