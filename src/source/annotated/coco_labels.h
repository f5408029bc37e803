#pragma once

#include <map>
#include <optional>

#include "base/params/parameters.h"
#include "source/annotated/coco_file.h"

namespace stoker {

struct CategoryChoice {
  std::string_view source = "coco";  // starts the errors
  std::optional<std::vector<Value>> classes;
  std::optional<std::vector<int>> labels;
  bool contiguous = false;
  bool as_listed = false;  // corrects nothing in the file, as saved pipelines of 0.1.0 do

  void declare(Parameters& parameters);
};

// How categories become labels. Those with no label are left out.
struct CocoLabels {
  std::map<int64_t, int64_t> of_category;
  std::vector<std::string> classes;

  static CocoLabels choose(const CocoFile::Categories& categories, const CategoryChoice& choice);

  // Whether `label` is free for a category. The background's is not.
  bool is_unused(int64_t label) const;
  void assign(int64_t category, int64_t label, const std::string& name);
};

// The keypoints whose names differ only in "left" and "right", if the categories agree on them.
std::vector<std::vector<int>> left_right_pairs(const CocoFile& file);

}  // namespace stoker
