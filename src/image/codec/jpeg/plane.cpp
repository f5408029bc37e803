#include "image/codec/jpeg/plane.h"

#include <algorithm>
#include <bit>

#include "image/codec/jpeg/aligned_scratch.h"
#include "image/codec/jpeg/color.h"
#include "image/codec/jpeg/idct.h"

namespace stoker::jpeg {

void Plane::start(const Header& header, const CropPlan& plan, int component) {
  const bool is_luma = component == 0;
  quantizer_ = header.components[component].quantizer;
  side_ = is_luma ? plan.luma_side : plan.chroma_side;
  side_shift_ = std::countr_zero(static_cast<unsigned>(side_));
  mcu_blocks_ = is_luma ? Size{header.luma_columns, header.luma_rows} : Size{1, 1};
  first_block_ = is_luma ? 0 : header.luma_blocks() + component - 1;
  mcu_stride_ = header.mcu_blocks();
  mcu_columns_ = plan.mcus.width;
  width_ = size_t{1} * mcu_columns_ * mcu_blocks_.width * side_;
  mcu_rows_ = 0;
}

bool Plane::transform(const BlockReader::Blocks& blocks, int first_mcu_row, int mcu_rows) {
  const int mcu_height = mcu_blocks_.height * side_;
  const size_t count = mcu_blocks_.area() * mcu_columns_ * mcu_rows;
  if (mcu_rows_ == 0) {
    list_blocks(blocks.row_stride, mcu_rows);
    // An odd number of cache lines, so that the lines do not compete for the same sets.
    line_stride_ = (((count + kIdctBatch) * side_ / 64 + 1) | 1) * 64;
    lines_ = aligned_scratch(storage_, (side_ + 1) * line_stride_ + kRowOverreach);
  } else {
    std::copy_n(row(first_mcu_row * mcu_height - 1), width_, lines_ + side_ * line_stride_);
  }
  if (mcu_rows != mcu_rows_) {  // The last vector is filled up with the last block.
    offsets_.resize(count);
    offsets_.resize(count + kIdctBatch, uint32_t{offsets_.back()});
  }
  first_row_ = first_mcu_row * mcu_height;
  mcu_rows_ = mcu_rows;
  return inverse_dct_blocks(blocks.first, offsets_.data(), count, quantizer_, side_, lines_,
                            line_stride_);
}

void Plane::list_blocks(size_t row_stride, int mcu_rows) {
  const int columns = mcu_columns_ * mcu_blocks_.width;
  const int wide = mcu_blocks_.width - 1;
  offsets_.resize(size_t{1} * columns * mcu_blocks_.height * mcu_rows);
  uint32_t* offset = offsets_.data();
  for (int mcu_row = 0; mcu_row < mcu_rows; ++mcu_row) {
    for (int row = 0; row < mcu_blocks_.height; ++row) {
      for (int column = 0; column < columns; ++column) {
        const size_t block =
            (column >> wide) * mcu_stride_ + first_block_ + (row << wide) + (column & wide);
        *offset++ = static_cast<uint32_t>(mcu_row * row_stride + block * kBlockSize);
      }
    }
  }
}

}  // namespace stoker::jpeg
