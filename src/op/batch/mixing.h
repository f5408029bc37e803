// What MixUp and CutMix share: which samples are paired, and how their labels are mixed.
#pragma once

#include "op/operation.h"

namespace stoker {

inline constexpr Bounds kMixingAlpha = between(0.001, 1000);

struct MixMethod {
  double blend_alpha = 1;
  double cut_alpha = 1;
  double cut_probability = 0;
};

class Mixing {
 public:
  explicit Mixing(const char* owner) : owner_(owner) {}

  void declare(Parameters& parameters);
  void bind(Schema& schema);
  void combine(BatchFields& batch, const MixMethod& method) const;

 private:
  Tensor soft_labels(const Tensor& labels) const;

  const char* owner_;
  std::optional<int> num_classes_;
  double smoothing_ = 0;
  double probability_ = 1;
  int group_size_ = 8;
  std::string image_name_ = "image";
  std::string label_name_ = "label";
  size_t image_ = 0;
  size_t label_ = 0;
  int64_t classes_ = 0;
};

}  // namespace stoker
