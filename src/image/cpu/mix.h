#pragma once

#include "image/program/compose.h"

namespace stoker {

void run_compose(const Compose& compose, std::byte* first, std::byte* second);

}  // namespace stoker
