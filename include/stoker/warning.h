#pragma once

#include <string>

#include "stoker/export.h"

namespace stoker {

// Warnings, such as a replaced bad sample, go to stderr until this is called. The handler may be
// called from any thread.
STOKER_API void set_warning_handler(void (*handler)(const std::string& message));

STOKER_API void warn(const std::string& message);

}  // namespace stoker
