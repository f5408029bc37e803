// Fusion is a peephole optimiser. Each primitive is added by an overload of add(), which looks at
// the last fused instruction, and merges with it, moves in front of it, or follows it. Crops and
// flips move towards the start, where a Resample, a Warp or the decoder absorbs them at no cost.
#include <algorithm>
#include <cmath>
#include <utility>

#include "image/program/planner.h"

namespace stoker {
namespace {

void add(Program& fused, const Crop& crop);
void add(Program& fused, const Orient& orient);
void add(Program& fused, const Resample& resample);
void add(Program& fused, const Extend& extend);
void add(Program& fused, const Warp& warp);
void add(Program& fused, const Convert& convert);

template <class Other>
void add(Program& fused, const Other& primitive) {
  fused.append(primitive);
}

template <class Kind>
const Kind* last_of(const Program& fused) {
  return fused.empty() ? nullptr : std::get_if<Kind>(&fused.instructions().back().primitive);
}

template <class Kind>
Kind take_last(Program& fused) {
  return std::get<Kind>(fused.remove_last().primitive);
}

// Whether the last instruction is pointwise, so that it commutes with crops and flips.
bool ends_pointwise(const Program& fused) {
  if (const auto* blend = last_of<GrayBlend>(fused)) return !blend->from_mean;
  if (const auto* tone = last_of<Tone>(fused)) return statistic_for(*tone) == Statistic::none;
  return last_of<Convert>(fused) != nullptr || last_of<Saturate>(fused) != nullptr ||
         last_of<Hsv>(fused) != nullptr || last_of<Lookup>(fused) != nullptr;
}

template <class Move>
void add_before_last(Program& fused, const Move& move) {
  const Instruction last = fused.remove_last();
  add(fused, move);
  fused.append(last.primitive);
}

Rect shifted(Rect area, int x, int y) { return {area.x + x, area.y + y, area.width, area.height}; }

void reverse_result(ResampleAxis& axis, int length) {
  axis.result = {axis.result.at(length - 1), -axis.result.direction};
}

void reverse_source(ResampleAxis& axis, int length) {
  axis.source = {length - 1 - axis.source.first, -axis.source.direction};
}

// From a pixel of the result to the input, which is of this size.
Matrix to_source(const Orient& orient, Size size) {
  const Matrix flips =
      Matrix::affine(orient.flip_x ? -1 : 1, 0, orient.flip_x ? size.width - 1 : 0, 0,
                     orient.flip_y ? -1 : 1, orient.flip_y ? size.height - 1 : 0);
  return orient.transpose ? flips * Matrix::affine(0, 1, 0, 1, 0, 0) : flips;
}

void add(Program& fused, const Crop& crop) {
  Rect area = crop.area;
  if (area == Rect::whole(fused.size())) return;
  if (last_of<Crop>(fused) != nullptr) {
    const Rect outer = take_last<Crop>(fused).area;
    fused.crop(shifted(area, outer.x, outer.y));
  } else if (last_of<Extend>(fused) != nullptr) {
    const auto outer = take_last<Extend>(fused);
    add(fused, Extend{shifted(area, outer.area.x, outer.area.y), outer.border});
  } else if (last_of<Orient>(fused) != nullptr) {
    const auto orient = take_last<Orient>(fused);
    if (orient.transpose) area = {area.y, area.x, area.height, area.width};
    if (orient.flip_x) area.x = fused.size().width - area.right();
    if (orient.flip_y) area.y = fused.size().height - area.bottom();
    add(fused, Crop{area});
    fused.append(orient);
  } else if (last_of<Resample>(fused) != nullptr) {
    auto resample = take_last<Resample>(fused);
    resample.x.result.first = resample.x.result.at(area.x);
    resample.y.result.first = resample.y.result.at(area.y);
    resample.size = area.size();
    fused.append(resample);
  } else if (last_of<Warp>(fused) != nullptr) {
    auto warp = take_last<Warp>(fused);
    warp.to_source = warp.to_source * Matrix::translation(area.x, area.y);
    warp.size = area.size();
    fused.append(warp);
  } else if (ends_pointwise(fused)) {
    add_before_last(fused, crop);
  } else {
    fused.append(crop);
  }
}

void add(Program& fused, const Extend& extend) {
  const Rect inside = intersection(extend.area, Rect::whole(fused.size()));
  if (inside == extend.area) {
    add(fused, Crop{inside});
  } else if (extend.border.mode == BorderMode::constant && inside.size().area() > 0) {
    add(fused, Crop{inside});
    fused.append(Extend{shifted(extend.area, -inside.x, -inside.y), extend.border});
  } else {
    fused.append(extend);
  }
}

void add(Program& fused, const Orient& orient) {
  if (orient == Orient{}) return;
  if (last_of<Orient>(fused) != nullptr) {
    const auto first = take_last<Orient>(fused);
    add(fused, Orient{first.flip_x != (first.transpose ? orient.flip_y : orient.flip_x),
                      first.flip_y != (first.transpose ? orient.flip_x : orient.flip_y),
                      first.transpose != orient.transpose});
  } else if (last_of<Resample>(fused) != nullptr) {
    auto resample = take_last<Resample>(fused);
    if (orient.flip_x) reverse_result(resample.x, resample.size.width);
    if (orient.flip_y) reverse_result(resample.y, resample.size.height);
    fused.append(resample);
    fused.orient({.transpose = orient.transpose});
  } else if (last_of<Warp>(fused) != nullptr) {
    const Size size = result_type(orient, fused.output()).size;
    auto warp = take_last<Warp>(fused);
    warp.to_source = warp.to_source * to_source(orient, warp.size);
    warp.size = size;
    fused.append(warp);
  } else if (ends_pointwise(fused) || last_of<Tone>(fused) != nullptr) {
    add_before_last(fused, orient);
  } else {
    fused.append(orient);
  }
}

void add(Program& fused, const Resample& resample) {
  Resample merged = resample;
  const auto* before = last_of<Orient>(fused);
  // A transposition swaps the two passes, which changes the result if it is clamped between them.
  const bool keeps_order =
      resample.is_exact() || (resample.antialias && overshoots(resample.filter));
  if (before != nullptr && !(before->transpose && keeps_order)) {
    const auto orient = take_last<Orient>(fused);
    if (orient.transpose) {
      std::swap(merged.x, merged.y);
      std::swap(merged.size.width, merged.size.height);
    }
    if (orient.flip_x) reverse_source(merged.x, fused.size().width);
    if (orient.flip_y) reverse_source(merged.y, fused.size().height);
    add(fused, merged);
    fused.orient({.transpose = orient.transpose});
    return;
  }
  if (last_of<Crop>(fused) != nullptr) {
    const Rect area = take_last<Crop>(fused).area;
    merged.x.source.first += area.x;
    merged.y.source.first += area.y;
  }
  fused.append(merged);
}

// Returns the part of the input that an affine warp reads, or all of it if the border repeats the
// image. Nearest-neighbour warps get all of it too, since moving the origin could change a tie.
Rect area_read_by(const Warp& warp, Size input) {
  if (!warp.to_source.is_affine() || warp.border.mode > BorderMode::nearest ||
      warp.interpolation == Interpolation::nearest) {
    return Rect::whole(input);
  }
  const auto span_along = [&](int axis, int length) {
    const double* row = warp.to_source.m[axis];
    const double across = row[0] * (warp.size.width - 1);
    const double down = row[1] * (warp.size.height - 1);
    const double low = row[2] + std::min(across, 0.0) + std::min(down, 0.0);
    const double high = row[2] + std::max(across, 0.0) + std::max(down, 0.0);
    if (!std::isfinite(low) || !std::isfinite(high)) return std::pair{0, length};
    constexpr int kReach = 2;  // of a cubic
    const auto first = static_cast<int>(std::clamp(low - kReach, 0.0, length - 1.0));
    const auto last = static_cast<int>(std::clamp(high + kReach, 0.0, length - 1.0));
    return std::pair{first, last + 1 - first};
  };
  const auto [x, width] = span_along(0, input.width);
  const auto [y, height] = span_along(1, input.height);
  return {x, y, width, height};
}

void add(Program& fused, const Warp& warp) {
  Warp merged = warp;
  const auto* before = last_of<Convert>(fused);
  if (before != nullptr && before->dtype == DType::float32 && before->keeps_values() &&
      before->white == fused.instructions().back().input.white) {
    fused.remove_last();
    merged.to_float = true;
  }
  // Crop only if the decoder or a resize absorbs the crop. Elsewhere it would be an extra copy.
  if (fused.empty() || last_of<Crop>(fused) != nullptr || last_of<Resample>(fused) != nullptr) {
    const Rect area = area_read_by(warp, fused.size());
    add(fused, Crop{area});
    merged.to_source.m[0][2] -= area.x;
    merged.to_source.m[1][2] -= area.y;
  }
  fused.append(merged);
}

void add(Program& fused, const Convert& convert) {
  Convert merged = convert;
  const auto* before = last_of<Convert>(fused);
  if (before != nullptr && before->dtype == DType::float32) {
    for (int c = 0; c < kMaxChannels; ++c) {
      merged.scale[c] = before->scale[c] * convert.scale[c];
      merged.offset[c] = before->offset[c] * convert.scale[c] + convert.offset[c];
    }
    fused.remove_last();
  }
  fused.convert(merged);
}

}  // namespace

Program fuse(const Program& program) {
  Program fused(program.input());
  fused.set_layout(program.layout());
  for (const Instruction& instruction : program.instructions()) {
    std::visit([&](const auto& primitive) { add(fused, primitive); }, instruction.primitive);
  }
  return fused;
}

}  // namespace stoker
