#pragma once

#include "image/program/motion.h"

namespace stoker {

// Tracks how ops have moved an image, for fields such as NAME_crop that select() offers.
struct GeometryHistory {
  Size original;                 // before the first op
  Size size;                     // after the instructions seen so far
  size_t instructions_seen = 0;  // of the image's program
  Matrix forward = {};           // from points of the original to those of the result

  static GeometryHistory starting_after(const Program& program) {
    return {program.size(), program.size(), program.instructions().size()};
  }

  // Accounts for the instructions that were appended since the last call.
  void follow(const Program& program);

  // The upright box around the part of the original that the result shows.
  Box crop() const;
  bool is_flipped() const;
};

}  // namespace stoker
