#pragma once

#include <vector>

#include "jpeg/comparison.h"
#include "require.h"

namespace stoker::jpeg::comparison {

// The files whose indexes the index fuzzer reads. All are large enough to have one stored.
inline std::vector<Bytes> indexed_files() {
  return {make_jpeg({.size = {96, 33}, .quality = 98, .options = {1, 1}}),
          make_jpeg({.size = {160, 40}, .quality = 98, .options = {.optimize = true}}),
          make_jpeg({.size = {130, 24}, .quality = 98, .options = {2, 1, false, false, 3}}),
          make_jpeg({.size = {520, 16}, .channels = 1, .quality = 95}),
          make_jpeg({.size = {200, 16}, .quality = 98, .options = {1, 1, true}}),
          make_jpeg({.size = {300, 24}, .quality = 98, .options = {2, 2, true, false, 7}})};
}

}  // namespace stoker::jpeg::comparison
