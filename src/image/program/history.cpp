#include "image/program/history.h"

#include <algorithm>
#include <array>

namespace stoker {

void GeometryHistory::follow(const Program& program) {
  for (const Instruction& instruction : program.instructions().subspan(instructions_seen)) {
    // If a Python function changed the size, the history is broken, and `size` stays empty.
    if (instruction.input.size != size) size = {};
    if (size.area() > 0) size = instruction.output.size;
    if (const std::optional<Motion> motion = Motion::of(instruction))
      forward = motion->matrix() * forward;
  }
  instructions_seen = program.instructions().size();
}

Box GeometryHistory::crop() const {
  const Matrix back = forward.inverse();
  const double width = size.width;
  const double height = size.height;
  const std::array corners = {back({0, 0}), back({width, 0}), back({0, height}),
                              back({width, height})};
  const auto [left, right] = std::minmax({corners[0].x, corners[1].x, corners[2].x, corners[3].x});
  const auto [top, bottom] = std::minmax({corners[0].y, corners[1].y, corners[2].y, corners[3].y});
  return {left, top, right, bottom};
}

bool GeometryHistory::is_flipped() const {
  const auto& m = forward.m;
  return m[0][0] * m[1][1] < m[0][1] * m[1][0];
}

}  // namespace stoker
