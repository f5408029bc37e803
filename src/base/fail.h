#pragma once

#include <fmt/core.h>

#include "stoker/error.h"

namespace stoker {

[[noreturn]] void throw_error(ErrorKind kind, fmt::string_view format, fmt::format_args arguments);

template <class... Args>
[[noreturn]] void fail(ErrorKind kind, fmt::format_string<Args...> format, Args&&... arguments) {
  throw_error(kind, format, fmt::make_format_args(arguments...));
}

}  // namespace stoker
