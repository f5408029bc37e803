#pragma once

#include <cmath>

#include "image/program/matrix.h"

namespace stoker {

// The parts of an affine map, which mean what they do in torchvision. Angles are in degrees.
struct AffineParts {
  double angle = 0;  // clockwise
  Point shift = {};
  double scale = 1;
  Point shear = {};

  // From the result to the input, for an image of this size.
  Matrix to_source(Size size) const {
    const Matrix shear_x = Matrix::affine(1, std::tan(radians(shear.x)), 0, 0, 1, 0);
    const Matrix shear_y = Matrix::affine(1, 0, 0, std::tan(radians(shear.y)), 1, 0);
    const Matrix undone = shear_x * shear_y * Matrix::scaling(1 / scale, 1 / scale) *
                          Matrix::rotation(-angle) * Matrix::translation(-shift.x, -shift.y);
    return undone.about(centre_of(size));
  }
};

}  // namespace stoker
