#include "image/program/matrix.h"

#include <cmath>

namespace stoker {

Matrix Matrix::rotation(double degrees) {
  double cosine = std::cos(radians(degrees));
  double sine = std::sin(radians(degrees));
  if (std::fmod(degrees, 90) == 0) {  // so that quarter turns land exactly on pixels
    cosine = std::round(cosine);
    sine = std::round(sine);
  }
  return affine(cosine, -sine, 0, sine, cosine, 0);
}

Matrix Matrix::from_unit_square(Point top_left, Point top_right, Point bottom_right,
                                Point bottom_left) {
  const Point right{top_right.x - bottom_right.x, top_right.y - bottom_right.y};
  const Point bottom{bottom_left.x - bottom_right.x, bottom_left.y - bottom_right.y};
  // How far the shape is from a parallelogram, in terms of those two sides.
  const Point skew{top_left.x - bottom_left.x - right.x, top_left.y - bottom_left.y - right.y};
  const double area = right.x * bottom.y - bottom.x * right.y;
  const double across = (skew.x * bottom.y - bottom.x * skew.y) / area;
  const double down = (right.x * skew.y - skew.x * right.y) / area;
  return {{{top_right.x * (1 + across) - top_left.x, bottom_left.x * (1 + down) - top_left.x,
            top_left.x},
           {top_right.y * (1 + across) - top_left.y, bottom_left.y * (1 + down) - top_left.y,
            top_left.y},
           {across, down, 1}}};
}

Matrix Matrix::about(Point pivot) const {
  return translation(pivot.x, pivot.y) * *this * translation(-pivot.x, -pivot.y);
}

Matrix Matrix::inverse() const {
  const auto cofactor = [this](int row, int column) {
    return m[(row + 1) % 3][(column + 1) % 3] * m[(row + 2) % 3][(column + 2) % 3] -
           m[(row + 1) % 3][(column + 2) % 3] * m[(row + 2) % 3][(column + 1) % 3];
  };
  const double determinant =
      m[2][0] * cofactor(2, 0) + m[2][1] * cofactor(2, 1) + m[2][2] * cofactor(2, 2);
  Matrix result;
  for (int i = 0; i < 3; ++i) {
    for (int j = 0; j < 3; ++j) result.m[i][j] = cofactor(j, i) / determinant;
  }
  return result;
}

Matrix Matrix::operator*(const Matrix& first) const {
  Matrix product;
  for (int i = 0; i < 3; ++i) {
    for (int j = 0; j < 3; ++j) {
      product.m[i][j] = m[i][0] * first.m[0][j] + m[i][1] * first.m[1][j] + m[i][2] * first.m[2][j];
    }
  }
  return product;
}

}  // namespace stoker
