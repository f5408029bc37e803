// What a COCO annotation file holds. The other formats of objects are read into this too.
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
  std::string supercategory;
  std::vector<std::string> keypoints;
  bool has_objects = false;
};

struct CocoObject {
  // A part of one of CocoFile's pools.
  struct Extent {
    size_t first = 0;
    size_t size = 0;
  };

  size_t image = 0;  // its place in CocoFile::images
  int64_t category = 0;
  std::array<float, 4> box = {};  // left, top, right, bottom; zeros if missing or not finite
  Size mask_size = {};            // with no area unless it has a run-length mask
  float area = 0;
  bool is_crowd = false;
  bool is_difficult = false;
  bool is_truncated = false;
  int number = 0;  // its place in its own label file, if it has one
  Extent segmentation;
  Extent keypoints;
};

struct CocoFile {
  using Categories = std::map<int64_t, CocoCategory>;

  std::vector<CocoImage> images;  // in the file's order
  bool has_text_ids = false;
  bool is_in_fractions = false;  // of each image's sides, and not in pixels
  Categories categories;
  std::vector<CocoObject> objects;  // by image, and then in the file's order
  std::string segmentations;        // as pack_segmentation() writes them
  std::vector<float> keypoints;
  size_t orphans = 0;  // annotations that were left out, because their image is not listed

  // `name` starts the errors. Without `keeps_masks` the segmentations are left out.
  static CocoFile parse(std::string_view text, const std::string& name, bool keeps_masks);

  // The categories that a part of a file lists; none unless it holds the whole list.
  static Categories find_categories(std::string_view part);

  std::string_view segmentation_of(const CocoObject& object) const {
    return std::string_view(segmentations)
        .substr(object.segmentation.first, object.segmentation.size);
  }
};

}  // namespace stoker
