#pragma once

#include <cstring>
#include <memory>

#include "image/gpu/frame.h"

namespace stoker::device {

// Runs a kernel on one frame, as loops on the host.
template <class Work>
void emulate(const Frame& frame, int instruction) {
  const auto shared = std::make_unique<typename Work::Shared>();
  for (int tile = 0; tile < Work::tiles(frame, instruction); ++tile) {
    // Nothing may rely on what shared memory held, nor on which thread goes first.
    std::memset(shared.get(), 0xa5, sizeof(*shared));
    for (int phase = 0; phase < Work::kPhases; ++phase) {
      for (int thread = Work::kThreads - 1; thread >= 0; --thread) {
        Work::run(phase, {frame, instruction, tile, thread}, *shared);
      }
    }
  }
}

}  // namespace stoker::device
