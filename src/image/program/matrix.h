#pragma once

#include "base/image.h"

namespace stoker {

// x runs to the right and y downwards.
struct Point {
  double x = 0;
  double y = 0;
};

// The middle of an image, when the centre of its first pixel is (0, 0).
constexpr Point centre_of(Size size) { return {(size.width - 1) / 2.0, (size.height - 1) / 2.0}; }

// A projective map of the plane, acting on the column (x, y, 1). In `a * b`, b acts first.
struct Matrix {
  double m[3][3] = {{1, 0, 0}, {0, 1, 0}, {0, 0, 1}};

  static constexpr Matrix affine(double xx, double xy, double x0, double yx, double yy, double y0) {
    return {{{xx, xy, x0}, {yx, yy, y0}, {0, 0, 1}}};
  }
  static constexpr Matrix translation(double x, double y) { return affine(1, 0, x, 0, 1, y); }
  static constexpr Matrix scaling(double x, double y) { return affine(x, 0, 0, 0, y, 0); }

  // Turns points clockwise on the screen.
  static Matrix rotation(double degrees);

  // Takes the corners of the unit square, clockwise from (0, 0), to these points.
  static Matrix from_unit_square(Point top_left, Point top_right, Point bottom_right,
                                 Point bottom_left);

  // The same map with `pivot` for its origin.
  Matrix about(Point pivot) const;
  Matrix inverse() const;
  Matrix operator*(const Matrix& first) const;

  STOKER_PORTABLE bool is_affine() const { return m[2][0] == 0 && m[2][1] == 0 && m[2][2] == 1; }

  STOKER_PORTABLE Point operator()(Point point) const {
    const double depth = m[2][0] * point.x + (m[2][1] * point.y + m[2][2]);
    return {(m[0][0] * point.x + (m[0][1] * point.y + m[0][2])) / depth,
            (m[1][0] * point.x + (m[1][1] * point.y + m[1][2])) / depth};
  }
};

constexpr double radians(double degrees) { return degrees * (3.141592653589793 / 180); }

}  // namespace stoker
