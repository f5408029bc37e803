// The files that list the objects of one image: YOLO's text and Pascal VOC's XML.
//
// A parser's errors are decode errors that start with the line. The caller adds the file's name.
#pragma once

#include <optional>

#include "source/annotated/coco_file.h"

namespace stoker {

inline constexpr size_t kLargestLabelFile = size_t{64} << 20;

struct LabelFile {
  // Their extents refer to the pools here. With `names`, a category is a place in that list.
  std::vector<CocoObject> objects;
  std::vector<float> keypoints;
  std::string polygons;  // the bytes of floats: x and y for each corner
  std::vector<std::string> names;

  Size size;               // with no area if the file does not say
  std::string image_name;  // empty if the file does not say
  bool names_pascal_voc = false;
};

struct YoloFormat {
  int64_t classes = 0;  // 0 if their number is not known
  int keypoints = 0;
  int keypoint_width = 3;  // 2 without a visibility
  bool keeps_polygons = true;
};

// All positions are fractions of the image's sides.
LabelFile parse_yolo_labels(std::string_view bytes, const YoloFormat& format);

// `encoding` overrules the file's declaration, but not a byte order mark.
LabelFile parse_voc_labels(std::string_view bytes, const std::optional<std::string>& encoding);

// For the parsers. It returns the bytes in UTF-8 if a byte order mark of UTF-16 or `encoding` says
// that they need converting, and throws if the file is over the limit.
std::optional<std::string> label_text(std::string_view bytes,
                                      const std::optional<std::string>& encoding);

// For the parsers too. A decimal comma is accepted.
std::optional<double> label_number(std::string_view word);

}  // namespace stoker
