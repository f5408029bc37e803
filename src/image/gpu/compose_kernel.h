#pragma once

#include "image/gpu/frame.h"
#include "image/program/compose.h"

namespace stoker::device {

// Combines two rows of a batch. It reuses Frame: `uploaded` is a Compose, and `output` and
// `scratch` are the two rows.
struct ComposeKernel {
  static constexpr int kThreads = 256;
  static constexpr int kPhases = 1;
  static constexpr int kTileValues = 8 * kThreads;

  struct Shared {};

  STOKER_PORTABLE static const Compose& compose_of(const Frame& frame) {
    return *reinterpret_cast<const Compose*>(frame.uploaded);
  }

  STOKER_PORTABLE static int tiles(const Frame& frame, int /*instruction*/) {
    return divided_up(compose_of(frame).values(), kTileValues);
  }

  STOKER_PORTABLE static void run(int /*phase*/, const Place& place, Shared& /*shared*/) {
    const Compose compose = compose_of(place.frame);
    const int64_t first = int64_t{place.tile} * kTileValues;
    const int64_t end = clamped<int64_t>(compose.values(), 0, first + kTileValues);
    for (int64_t number = first + place.thread; number < end; number += kThreads) {
      evaluate(compose, number, place.frame.output, place.frame.scratch);
    }
  }
};

}  // namespace stoker::device
