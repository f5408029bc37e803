#pragma once

#include "image/program/motion.h"

namespace stoker {

// How the ops have moved an image, which select() offers as NAME_crop and the like.
struct GeometryHistory {
  Size original;                 // before the first op
  Size size;                     // after the instructions that are counted
  size_t instructions_seen = 0;  // of the image's program
  Matrix forward = {};           // from points of the original to those of the result

  static GeometryHistory starting_after(const Program& program) {
    return {program.size(), program.size(), program.instructions().size()};
  }

  // Counts the program's further instructions.
  void follow(const Program& program);

  // The upright box around the part of the original that the result shows.
  Box crop() const;
  bool is_flipped() const;
};

}  // namespace stoker
