#include "image/program/motion.h"

#include <algorithm>
#include <array>
#include <limits>

namespace stoker {
namespace {

// In pixels. Thinner boxes are what rounding leaves of one that only touches the frame.
constexpr double kThinnestBox = 1e-3;

// A point in homogeneous coordinates, in which a perspective map is linear.
struct Ray {
  double x;
  double y;
  double depth;
};

Ray ray_of(const Matrix& matrix, Point point) {
  const auto row = [&](int i) {
    return matrix.m[i][0] * point.x + matrix.m[i][1] * point.y + matrix.m[i][2];
  };
  return {row(0), row(1), row(2)};
}

Matrix forward_of(const Orient& orient, Size input) {
  const Matrix flips = Matrix::affine(orient.flip_x ? -1 : 1, 0, orient.flip_x ? input.width : 0, 0,
                                      orient.flip_y ? -1 : 1, orient.flip_y ? input.height : 0);
  return orient.transpose ? Matrix::affine(0, 1, 0, 1, 0, 0) * flips : flips;
}

Matrix forward_of(const Warp& warp) {
  const Matrix to_source =
      Matrix::translation(0.5, 0.5) * warp.to_source * Matrix::translation(-0.5, -0.5);
  Matrix forward = to_source.inverse();
  const Point in_view = to_source({warp.size.width / 2.0, warp.size.height / 2.0});
  if (ray_of(forward, in_view).depth < 0) {
    for (auto& row : forward.m) {
      for (double& entry : row) entry = -entry;
    }
  }
  return forward;
}

// The part of a convex polygon where a linear function, given by its factors, is not negative.
std::vector<Ray> cut_polygon(const std::vector<Ray>& polygon, Ray factors) {
  const auto margin = [&](Ray ray) {
    return factors.x * ray.x + factors.y * ray.y + factors.depth * ray.depth;
  };
  std::vector<Ray> kept;
  for (size_t i = 0; i < polygon.size(); ++i) {
    const Ray from = polygon[i];
    const Ray to = polygon[(i + 1) % polygon.size()];
    if (margin(from) >= 0) kept.push_back(from);
    if ((margin(from) >= 0) == (margin(to) >= 0)) continue;
    const double share = margin(from) / (margin(from) - margin(to));
    kept.push_back({from.x + share * (to.x - from.x), from.y + share * (to.y - from.y),
                    from.depth + share * (to.depth - from.depth)});
  }
  return kept;
}

Box box_around(std::span<const Ray> rays) {
  constexpr double kFar = std::numeric_limits<double>::infinity();
  Box box{kFar, kFar, -kFar, -kFar};
  for (const Ray ray : rays) {
    const Point point{ray.x / ray.depth, ray.y / ray.depth};
    box = {std::min(box.left, point.x), std::min(box.top, point.y), std::max(box.right, point.x),
           std::max(box.bottom, point.y)};
  }
  return box;
}

bool has_area(const Box& box) {
  return box.right - box.left >= kThinnestBox && box.bottom - box.top >= kThinnestBox;
}

}  // namespace

std::optional<Motion> Motion::of(const Instruction& instruction) {
  const Size from = instruction.input.size;
  const Size to = instruction.output.size;
  if (const auto* crop = std::get_if<Crop>(&instruction.primitive)) {
    return Motion(Matrix::translation(-crop->area.x, -crop->area.y), to);
  }
  if (const auto* extend = std::get_if<Extend>(&instruction.primitive)) {
    return Motion(Matrix::translation(-extend->area.x, -extend->area.y), to);
  }
  if (const auto* orient = std::get_if<Orient>(&instruction.primitive)) {
    return Motion(forward_of(*orient, from), to);
  }
  if (const auto* resample = std::get_if<Resample>(&instruction.primitive)) {
    return Motion(Matrix::scaling(1 / resample->x.scale, 1 / resample->y.scale), to);
  }
  if (const auto* warp = std::get_if<Warp>(&instruction.primitive))
    return Motion(forward_of(*warp), to);
  if (const auto* warp = std::get_if<PillowWarp>(&instruction.primitive)) {
    return Motion(forward_of(Warp{warp->to_source.about({-0.5, -0.5}), to}), to);
  }
  if (const auto* warp = std::get_if<TorchWarp>(&instruction.primitive)) {
    return Motion(forward_of(Warp{warp->to_source(from), to}), to);
  }
  if (const auto* displace = std::get_if<Displace>(&instruction.primitive)) {
    Motion motion(to);
    motion.displacement_ = *displace;
    return motion;
  }
  return std::nullopt;
}

// Finds the point of the result that shows `point`. Each step is halved, so that the search also
// converges where the image is strongly squeezed.
Point Motion::displaced(Point point) const {
  constexpr int kMostSteps = 200;
  Point found = point;
  for (int step = 0; displacement_ && step < kMostSteps; ++step) {
    const Point offset = offset_at(displacement_->attachment.as<float>(), displacement_->grid,
                                   frame_, {found.x - 0.5, found.y - 0.5});
    const Point miss{found.x + offset.x - point.x, found.y + offset.y - point.y};
    if (std::hypot(miss.x, miss.y) < kThinnestBox) break;
    found = {found.x - miss.x / 2, found.y - miss.y / 2};
  }
  return found;
}

// A displacement bends the box's edges, so points all along them are followed.
Box Motion::displaced(const Box& box) const {
  if (!displacement_) return box;
  constexpr int kIntervals = 32;
  std::vector<Ray> outline;
  for (int i = 0; i <= kIntervals; ++i) {
    const double x = box.left + (box.right - box.left) * i / kIntervals;
    const double y = box.top + (box.bottom - box.top) * i / kIntervals;
    for (const Point point : {Point{x, box.top}, {x, box.bottom}, {box.left, y}, {box.right, y}}) {
      const Point moved = displaced(point);
      outline.push_back({moved.x, moved.y, 1});
    }
  }
  return box_around(outline);
}

std::optional<Point> Motion::move(Point point) const {
  const Ray ray = ray_of(forward_, displaced(point));
  const Point moved{ray.x / ray.depth, ray.y / ray.depth};
  const auto within = [](double position, double length) {
    return position > -kThinnestBox && position < length + kThinnestBox;
  };
  if (ray.depth > 0 && within(moved.x, frame_.width) && within(moved.y, frame_.height)) {
    return moved;
  }
  return std::nullopt;
}

std::optional<Box> Motion::move(const Box& given) const {
  if (!has_area(given)) return std::nullopt;
  const Box box = displaced(given);
  const std::array<Ray, 4> corners = {
      ray_of(forward_, {box.left, box.top}), ray_of(forward_, {box.right, box.top}),
      ray_of(forward_, {box.right, box.bottom}), ray_of(forward_, {box.left, box.bottom})};
  const double width = frame_.width;
  const double height = frame_.height;
  const bool crosses_horizon =
      std::any_of(corners.begin(), corners.end(), [](Ray ray) { return ray.depth <= 0; });
  Box moved = box_around(corners);
  if (crosses_horizon || moved.left < 0 || moved.top < 0 || moved.right > width ||
      moved.bottom > height) {
    // A rotated box's bounding box may reach into the frame when the rotated box itself does not.
    std::vector<Ray> visible(corners.begin(), corners.end());
    for (const Ray edge : {Ray{1, 0, 0}, Ray{0, 1, 0}, Ray{-1, 0, width}, Ray{0, -1, height}}) {
      visible = cut_polygon(visible, edge);
    }
    if (!has_area(box_around(visible))) return std::nullopt;
    if (crosses_horizon) moved = box_around(visible);
    moved = {std::max(moved.left, 0.0), std::max(moved.top, 0.0), std::min(moved.right, width),
             std::min(moved.bottom, height)};
  }
  return has_area(moved) ? std::optional(moved) : std::nullopt;
}

bool Motion::mirrors() const {
  const auto& m = forward_.m;
  return m[0][0] * (m[1][1] * m[2][2] - m[1][2] * m[2][1]) -
             m[0][1] * (m[1][0] * m[2][2] - m[1][2] * m[2][0]) +
             m[0][2] * (m[1][0] * m[2][1] - m[1][1] * m[2][0]) <
         0;
}

}  // namespace stoker
