// How an instruction moves points and boxes. Here (0, 0) is the first pixel's top left corner, so
// an image spans (0, 0) to (width, height).
#pragma once

#include <optional>

#include "image/program/program.h"

namespace stoker {

struct Box {
  double left = 0;
  double top = 0;
  double right = 0;
  double bottom = 0;
};

class Motion {
 public:
  // Nothing moves, but what lies outside `frame` is cut off.
  explicit Motion(Size frame) : frame_(frame) {}

  // Empty for an instruction of an unfused program that leaves every pixel where it is.
  static std::optional<Motion> of(const Instruction& instruction);

  // These return nothing for what leaves the frame. A box becomes the bounding box of its four
  // corners, clipped to the frame.
  std::optional<Point> move(Point point) const;
  std::optional<Box> move(const Box& given) const;

  // This leaves out a displacement, which no matrix can express.
  const Matrix& matrix() const { return forward_; }

  // Whether it is a reflection, which swaps left and right keypoints.
  bool mirrors() const;

 private:
  Motion(const Matrix& forward, Size frame) : forward_(forward), frame_(frame) {}

  Point displaced(Point point) const;
  Box displaced(const Box& box) const;

  std::optional<Displace> displacement_;  // it acts before the matrix
  Matrix forward_;                        // gives a positive depth to all that is in view
  Size frame_;
};

}  // namespace stoker
