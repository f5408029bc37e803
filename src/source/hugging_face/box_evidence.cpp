#include "source/hugging_face/box_evidence.h"

#include <algorithm>

#include "base/elements.h"

namespace stoker {
namespace {

constexpr double kOverhang = 0.01;  // of the image's size

bool lies_in_image(const FourNumbers& numbers, BoxFormat format, Size image) {
  const FourNumbers box = to_corners(numbers, in_pixels(format));
  const auto fits = [&](double low, double high, double pixels) {
    const double size = is_relative(format) ? 1 : pixels;
    const double slack = size * (kOverhang + 1 / pixels);
    return low >= -slack && low <= high && high <= size + slack;
  };
  return fits(box[0], box[2], image.width) && fits(box[1], box[3], image.height);
}

}  // namespace

void BoxEvidence::add(const Tensor& boxes, const std::optional<Tensor>& areas, Size image) {
  const bool has_areas = areas && areas->shape == Shape{boxes.shape[0]};
  for (int64_t row = 0; row < boxes.shape[0]; ++row) {
    const float* from = boxes.as<float>() + 4 * row;
    const FourNumbers box = {from[0], from[1], from[2], from[3]};
    if (std::ranges::all_of(box, [](double number) { return number <= 0; })) continue;  // padding
    ++boxes_;
    in_fractions_ += std::ranges::max(box) < 1.5 ? 1 : 0;
    for (size_t format = 0; format < misfits_.size(); ++format) {
      misfits_[format] += lies_in_image(box, static_cast<BoxFormat>(format), image) ? 0 : 1;
    }
    if (!has_areas) continue;
    const double area = number_in(element_at(*areas, row));
    const auto is_area = [&](double product) { return std::abs(product - area) <= area / 50; };
    with_area_of_sizes_ += is_area(box[2] * box[3]) ? 1 : 0;
    with_area_of_corners_ += is_area((box[2] - box[0]) * (box[3] - box[1])) ? 1 : 0;
  }
}

std::vector<BoxFormat> BoxEvidence::likely_formats() const {
  using enum BoxFormat;
  // TensorFlow puts y first, but only in fractions.
  std::vector<BoxFormat> formats = 2 * in_fractions_ > boxes_
                                       ? std::vector{rel_xyxy, rel_xywh, rel_cxcywh, rel_yxyx}
                                       : std::vector{xyxy, xywh, cxcywh};
  const auto misfits = [&](BoxFormat format) { return misfits_[static_cast<size_t>(format)]; };
  const int64_t fewest = misfits(std::ranges::min(formats, {}, misfits));
  std::erase_if(formats, [&](BoxFormat format) {
    return misfits(format) > std::min(2 * fewest + boxes_ / 50, boxes_ / 4);
  });
  // Areas come from COCO, whose sizes follow a corner.
  const int64_t most = boxes_ - boxes_ / 10;
  const bool has_sizes = with_area_of_sizes_ >= most;
  if (has_sizes == (with_area_of_corners_ >= most)) return formats;
  const BoxFormat shown = has_sizes ? xywh : xyxy;
  return std::ranges::count(formats, shown) > 0 ? std::vector{shown} : formats;
}

}  // namespace stoker
