// Some tools, such as Label Studio, show a photo upright but list the size that it has before EXIF
// rotation. Annotations that fit only the upright frame reveal this.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "image/codec/codec.h"
#include "source/annotated/coco_file.h"

namespace stoker {

class CocoFrames {
 public:
  // Gives the header of an image of the file, or nothing if it cannot be read.
  using ReadHeader = std::function<std::optional<ImageInfo>(const CocoImage&)>;

  // Takes every listed size as it is.
  CocoFrames() = default;

  // Reads a few headers, and only if some annotations do not fit their listed size.
  CocoFrames(const CocoFile& file, const ReadHeader& read_header);

  // The size of the frame in which the objects of `file.images[image]` were drawn. Objects that
  // fit either way follow the rest of the file.
  Size frame_of(const CocoFile& file, size_t image, const ImageInfo& header) const;

 private:
  enum class Fit : uint8_t { unclear, as_listed, turned };

  static Fit fit_of(std::span<const CocoObject> objects, Size listed);

  // Among a sample of the images with `fit`: how many are listed turned, and how many are not.
  std::pair<int, int> count_turned(const CocoFile& file, Fit fit, size_t most,
                                   const ReadHeader& read_header) const;

  std::vector<Fit> fits_;  // by image
  bool is_drawn_upright_ = false;
};

}  // namespace stoker
