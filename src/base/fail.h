#pragma once

#include <fmt/core.h>

#include "stoker/error.h"

namespace stoker {

[[noreturn]] void throw_error(ErrorKind kind, fmt::string_view format, fmt::format_args arguments);

template <class... Args>
[[noreturn]] void fail(ErrorKind kind, fmt::format_string<Args...> format, Args&&... arguments) {
  throw_error(kind, format, fmt::make_format_args(arguments...));
}

// Runs `work`, whose errors give only a cause, and puts a name before them, such as a file's.
// `name` is text, or a function that makes it only if it is needed.
auto naming_errors(const auto& name, const auto& work) try {
  return work();
} catch (const Error& error) {
  const std::string_view cause = error.what();
  const char* stop = cause.ends_with('.') || cause.ends_with('?') ? "" : ".";
  if constexpr (requires { name(); }) {
    fail(error.kind(), "{}: {}{}", name(), cause, stop);
  } else {
    fail(error.kind(), "{}: {}{}", name, cause, stop);
  }
}

}  // namespace stoker
