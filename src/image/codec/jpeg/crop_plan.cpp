#include "image/codec/jpeg/crop_plan.h"

#include <algorithm>

#include "image/codec/codec.h"

namespace stoker::jpeg {

CropPlan plan_crop(const Header& header, Rect crop, int reduction) {
  const int side = 8 / reduction;
  const bool scales_chroma = reduction > 1 && header.luma_blocks() == 4;
  CropPlan plan;
  plan.crop = crop;
  plan.mcu_pixels = {side * header.luma_columns, side * header.luma_rows};
  plan.luma_side = side;
  plan.chroma_side = scales_chroma ? 2 * side : side;

  const Size image = reduced_size(header.size, reduction);
  Upsampling& up = plan.upsampling;
  up.shift_x = scales_chroma ? 0 : header.luma_columns - 1;
  up.shift_y = scales_chroma ? 0 : header.luma_rows - 1;
  up.plane = {(image.width + up.shift_x) >> up.shift_x, (image.height + up.shift_y) >> up.shift_y};
  up.smooth = side > 1 && (up.shift_x == 1 ? up.plane.width > 2 : up.shift_y == 1);

  const int reach_x = up.smooth ? up.shift_x : 0;
  const int reach_y = up.smooth ? up.shift_y : 0;
  const int left = std::max(crop.x - reach_x, 0) / plan.mcu_pixels.width;
  const int top = std::max(crop.y - reach_y, 0) / plan.mcu_pixels.height;
  const int right = (std::min(crop.right() + reach_x, image.width) - 1) / plan.mcu_pixels.width;
  const int bottom = (std::min(crop.bottom() + reach_y, image.height) - 1) / plan.mcu_pixels.height;
  plan.mcus = {left, top, right - left + 1, bottom - top + 1};
  return plan;
}

}  // namespace stoker::jpeg
