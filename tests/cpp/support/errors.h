#pragma once

#include <gtest/gtest.h>

#include <string_view>

#include "stoker/error.h"

namespace stoker {

// Whether `work` throws an error of this kind whose message holds `words`.
template <class Work>
testing::AssertionResult fails_with(ErrorKind kind, std::string_view words, Work work) {
  try {
    work();
  } catch (const Error& error) {
    if (error.kind() == kind && std::string_view(error.what()).find(words) != std::string::npos) {
      return testing::AssertionSuccess();
    }
    return testing::AssertionFailure()
           << "kind " << static_cast<int>(error.kind()) << ": " << error.what();
  }
  return testing::AssertionFailure() << "no error";
}

}  // namespace stoker
