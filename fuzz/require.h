#pragma once

#include <cstdio>
#include <cstdlib>

namespace stoker {

inline void require(bool holds, const char* claim) {
  if (holds) return;
  std::fprintf(stderr, "It is not true that %s.\n", claim);
  std::abort();
}

}  // namespace stoker
