#include "image/codec/jpeg/crop_decoder.h"

#include <algorithm>

#include "image/codec/jpeg/aligned_scratch.h"
#include "image/codec/jpeg/color.h"
#include "image/codec/jpeg/color_math.h"

namespace stoker::jpeg {
namespace {

// A band has enough segments to keep the streams busy, and its coefficients fit the level 2 cache.
constexpr int kBandBlocks = 1024;
constexpr int kStripRows = RowWriter::kStripRows;

}  // namespace

bool CropDecoder::decode(const Header& header, const CropPlan& plan, BandReader& reader,
                         const DecodeJob& job, CodecScratch& scratch) {
  const int components = header.component_count;
  const bool is_gray = components == 1 && job.request.color != Color::rgb;
  const PixelFormat format{is_gray ? PixelLayout::gray : PixelLayout::rgb};
  RowWriter writer(job, format, scratch);
  for (int i = 0; i < components; ++i) planes_[i].start(header, plan, i);

  const Rect mcus = plan.mcus;
  const int most_rows = std::max(1, kBandBlocks / (mcus.width * header.mcu_blocks()));
  const int bands = (mcus.height + most_rows - 1) / most_rows;
  const int band_rows = (mcus.height + bands - 1) / bands;
  // A band's last row of pixels has to wait when it is smoothed with the next band's chroma.
  const int held_back = plan.upsampling.smooth ? plan.upsampling.shift_y : 0;
  int next_row = plan.crop.y;
  for (int top = mcus.y; top < mcus.bottom(); top += band_rows) {
    const Rect band{mcus.x, top, mcus.width, std::min(band_rows, mcus.bottom() - top)};
    band_.reshape(header, band);
    if (!reader.read(band_)) return false;
    for (int i = 0; i < components; ++i) {
      if (!planes_[i].transform(band_)) return false;
    }
    const int end_row = band.bottom() == mcus.bottom()
                            ? plan.crop.bottom()
                            : band.bottom() * plan.mcu_pixels.height - held_back;
    while (next_row < end_row) {
      const int strip_end = std::min(next_row + kStripRows, end_row);
      deliver(plan, components, format.channels(), next_row, strip_end, writer);
      next_row = strip_end;
    }
  }
  return true;
}

void CropDecoder::deliver(const CropPlan& plan, int components, int channels, int first_row,
                          int end_row, RowWriter& writer) {
  const size_t width = plan.crop.width;
  const size_t skipped = plan.crop.x - plan.mcus.x * plan.mcu_pixels.width;
  const size_t stride = (width * channels + 63) / 64 * 64;
  uint8_t* const strip = aligned_scratch(strip_, kStripRows * stride + kRowOverreach);
  const bool is_upsampled = plan.upsampling.shift_x + plan.upsampling.shift_y > 0;
  for (int y = first_row; y < end_row; ++y) {
    const uint8_t* const luma = planes_[0].row(y) + skipped;
    uint8_t* const pixels = strip + (y - first_row) * stride;
    if (components > 1) {
      const uint8_t* const blue = is_upsampled ? upsampled_row(plan, 1, y) : planes_[1].row(y);
      const uint8_t* const red = is_upsampled ? upsampled_row(plan, 2, y) : planes_[2].row(y);
      ycbcr_to_rgb_row(luma, blue + skipped, red + skipped, width, pixels);
    } else if (channels > 1) {
      gray_to_rgb_row(luma, width, pixels);
    } else {
      std::copy_n(luma, width, pixels);
    }
  }
  writer.write(strip, static_cast<ptrdiff_t>(stride), end_row - first_row);
}

// The chroma of row `y` of the image, from the crop's first MCU on.
const uint8_t* CropDecoder::upsampled_row(const CropPlan& plan, int component, int y) {
  const Upsampling& up = plan.upsampling;
  const Plane& plane = planes_[component];
  const uint8_t* const near = plane.row(y >> up.shift_y);
  if (up.shift_x == 0 && !up.smooth) return near;
  const uint8_t* const far = plane.row(farther_sample(y, up.shift_y, up.smooth, up.plane.height));
  // The filter treats the last sample as an edge. If the plane goes on, that is outside the crop.
  const size_t count = std::min(plan.mcus.right() * plan.chroma_side, up.plane.width) -
                       plan.mcus.x * plan.chroma_side;
  uint8_t* const chroma = aligned_scratch(upsampled_[component - 1], 2 * count + kRowOverreach);
  upsample_row(up, y, near, far, count, aligned_scratch(sums_, count + kRowOverreach), chroma);
  return chroma;
}

}  // namespace stoker::jpeg
