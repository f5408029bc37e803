#pragma once

#include <optional>
#include <string>

#include "base/image.h"
#include "sample/box_format.h"
#include "stoker/tensor.h"

namespace stoker {

// Hugging Face data sets do not say what their boxes' four numbers mean. This rules out each format
// in which the boxes would be inside out or leave their images. A few sloppy boxes are allowed.
class BoxEvidence {
 public:
  // `boxes` is float32 (count, 4). `areas`, if there is one for each box, settles a tie.
  void add(const Tensor& boxes, const std::optional<Tensor>& areas, Size image);

  int64_t boxes() const { return boxes_; }
  std::vector<BoxFormat> likely_formats() const;

 private:
  int64_t boxes_ = 0;
  int64_t in_fractions_ = 0;
  int64_t with_area_of_sizes_ = 0;
  int64_t with_area_of_corners_ = 0;
  std::array<int64_t, 8> misfits_{};  // by format
};

}  // namespace stoker
