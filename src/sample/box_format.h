#pragma once

#include <array>

#include "base/text.h"

namespace stoker {

enum class BoxFormat : uint8_t {
  xyxy,
  xywh,
  cxcywh,
  yxyx,
  rel_xyxy,
  rel_xywh,
  rel_cxcywh,
  rel_yxyx,
};
STOKER_NAMES(BoxFormat, "xyxy", "xywh", "cxcywh", "yxyx", "rel_xyxy", "rel_xywh", "rel_cxcywh",
             "rel_yxyx")

using FourNumbers = std::array<double, 4>;

inline bool is_relative(BoxFormat format) { return format >= BoxFormat::rel_xyxy; }
inline BoxFormat in_pixels(BoxFormat format) {
  return static_cast<BoxFormat>(static_cast<int>(format) % 4);
}

inline FourNumbers to_corners(FourNumbers box, BoxFormat format) {
  const auto [a, b, c, d] = box;
  if (format == BoxFormat::xywh) return {a, b, a + c, b + d};
  if (format == BoxFormat::cxcywh) return {a - c / 2, b - d / 2, a + c / 2, b + d / 2};
  return format == BoxFormat::yxyx ? FourNumbers{b, a, d, c} : box;
}

inline FourNumbers from_corners(FourNumbers box, BoxFormat format) {
  const auto [left, top, right, bottom] = box;
  if (format == BoxFormat::xywh) return {left, top, right - left, bottom - top};
  if (format == BoxFormat::cxcywh) {
    return {(left + right) / 2, (top + bottom) / 2, right - left, bottom - top};
  }
  return to_corners(box, format);
}

}  // namespace stoker
