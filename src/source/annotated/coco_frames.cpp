#include "source/annotated/coco_frames.h"

#include <algorithm>

#include "sample/annotations.h"

namespace stoker {
namespace {

constexpr size_t kHeadersToConfirm = 8;
constexpr size_t kHeadersToRefute = 32;

Size transposed(Size size) { return {size.height, size.width}; }

// People draw a little over the edge.
bool reaches_beyond(float position, int side) { return position > 1.02 * side + 1; }

// Whether the listed size has the shape of the upright image after a quarter turn.
bool is_listed_turned(Size listed, const ImageInfo& header) {
  const Size upright = header.orientation >= 5 ? transposed(header.size) : header.size;
  return !have_same_shape(listed, upright) && have_same_shape(transposed(listed), upright);
}

}  // namespace

CocoFrames::CocoFrames(const CocoFile& file, const ReadHeader& read_header)
    : fits_(file.images.size()) {
  for (auto next = file.objects.begin(); next != file.objects.end();) {
    const auto first = next;
    while (next != file.objects.end() && next->image == first->image) ++next;
    fits_[first->image] = fit_of({first, next}, file.images[first->image].size);
  }
  // Boxes that also overhang images with no rotation show only that the file does not clip them.
  const auto [turned, overhanging] =
      count_turned(file, Fit::turned, kHeadersToConfirm, read_header);
  is_drawn_upright_ = turned > overhanging &&
                      count_turned(file, Fit::as_listed, kHeadersToRefute, read_header).first == 0;
}

Size CocoFrames::frame_of(const CocoFile& file, size_t image, const ImageInfo& header) const {
  const Size listed = file.images[image].size;
  const Fit fit = fits_.empty() ? Fit::as_listed : fits_[image];
  const bool is_upright = fit == Fit::turned || (fit == Fit::unclear && is_drawn_upright_);
  return is_upright && is_listed_turned(listed, header) ? transposed(listed) : listed;
}

CocoFrames::Fit CocoFrames::fit_of(std::span<const CocoObject> objects, Size listed) {
  if (listed.area() == 0 || listed.width == listed.height) return Fit::unclear;
  float right = 0;
  float bottom = 0;
  for (const CocoObject& object : objects) {
    if (object.mask_size == listed) return Fit::as_listed;
    if (object.mask_size == transposed(listed)) return Fit::turned;
    right = std::max(right, object.box[2]);
    bottom = std::max(bottom, object.box[3]);
  }
  const auto fits = [&](Size frame) {
    return !reaches_beyond(right, frame.width) && !reaches_beyond(bottom, frame.height);
  };
  if (fits(listed) == fits(transposed(listed))) return Fit::unclear;
  return fits(listed) ? Fit::as_listed : Fit::turned;
}

std::pair<int, int> CocoFrames::count_turned(const CocoFile& file, Fit fit, size_t most,
                                             const ReadHeader& read_header) const {
  std::vector<const CocoImage*> images;
  for (size_t i = 0; i < fits_.size(); ++i) {
    if (fits_[i] == fit) images.push_back(&file.images[i]);
  }
  std::pair<int, int> counts;
  const size_t taken = std::min(most, images.size());
  for (size_t i = 0; i < taken; ++i) {
    const CocoImage& image = *images[i * images.size() / taken];
    const std::optional<ImageInfo> header = read_header(image);
    if (header) ++(is_listed_turned(image.size, *header) ? counts.first : counts.second);
  }
  return counts;
}

}  // namespace stoker
