#pragma once

#include <string>

#include "base/fail.h"

namespace stoker {

// Runs `work`, whose errors give only a cause, and puts the file's name before them.
template <class Work>
auto naming_errors(const std::string& file, Work work) {
  try {
    return work();
  } catch (const Error& error) {
    const std::string_view cause = error.what();
    fail(error.kind(), "{}: {}{}", file, cause, cause.ends_with('.') ? "" : ".");
  }
}

}  // namespace stoker
