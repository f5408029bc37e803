#include "image/codec/jpeg/plane.h"

#include <algorithm>
#include <bit>

#include "image/codec/jpeg/aligned_scratch.h"
#include "image/codec/jpeg/color.h"
#include "image/codec/jpeg/idct.h"

namespace stoker::jpeg {

void Plane::start(const Header& header, const CropPlan& plan, int component) {
  quantizer_ = header.components[component].quantizer;
  component_ = component;
  side_ = component == 0 ? plan.luma_side : plan.chroma_side;
  side_shift_ = std::countr_zero(static_cast<unsigned>(side_));
  width_ = 0;
}

bool Plane::transform(const Band& band) {
  const Rect blocks = band.blocks(component_);
  const size_t count = blocks.size().area();
  if (width_ == 0) {
    width_ = size_t{1} * blocks.width * side_;
    // An odd number of cache lines, so that the lines do not compete for the same sets.
    line_stride_ = (((count + kIdctBatch) * side_ / 64 + 1) | 1) * 64;
    lines_ = aligned_scratch(storage_, (side_ + 1) * line_stride_ + kRowOverreach);
  } else {
    std::copy_n(row(blocks.y * side_ - 1), width_, lines_ + side_ * line_stride_);
  }
  first_row_ = blocks.y * side_;
  return inverse_dct_blocks(band.list(component_), count, quantizer_, side_, lines_, line_stride_);
}

}  // namespace stoker::jpeg
