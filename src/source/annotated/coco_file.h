// What a COCO annotation file holds.
#pragma once

#include <array>
#include <map>
#include <string>
#include <vector>

#include "base/image.h"

namespace stoker {

struct CocoImage {
  std::string file_name;
  std::string id;  // as text, which some files use
  Size size;       // with no area if the file does not say
};

struct CocoCategory {
  std::string name;
  std::vector<std::string> keypoints;
};

struct CocoObject {
  // A part of one of CocoFile's pools.
  struct Extent {
    size_t first = 0;
    size_t size = 0;
  };

  size_t image = 0;  // its place in CocoFile::images
  int64_t category = 0;
  std::array<float, 4> box = {};  // left, top, right, bottom
  float area = 0;
  bool is_crowd = false;
  Extent segmentation;
  Extent keypoints;
};

struct CocoFile {
  std::vector<CocoImage> images;  // in the file's order
  bool has_text_ids = false;
  std::map<int64_t, CocoCategory> categories;
  std::vector<CocoObject> objects;  // by image, and then in the file's order
  std::string segmentations;        // as pack_segmentation() writes them
  std::vector<float> keypoints;

  // `name` starts the errors. Without `keeps_masks` the segmentations are left out.
  static CocoFile parse(std::string_view text, const std::string& name, bool keeps_masks);

  std::string_view segmentation_of(const CocoObject& object) const {
    return std::string_view(segmentations)
        .substr(object.segmentation.first, object.segmentation.size);
  }
};

}  // namespace stoker
