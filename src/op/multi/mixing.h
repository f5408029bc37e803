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
  void declare(Parameters& parameters);
  void bind(Binding& binding);
  void combine(BatchFields& batch) const;

 protected:
  MixMethod method;

 private:
  Tensor soft_labels(const Tensor& labels, bool has_names) const;
  std::vector<size_t> fields_to_mix(const BatchFields& batch) const;

  std::string owner_;
  std::optional<int> num_classes_;
  double smoothing_ = 0;
  double probability_ = 1;
  int group_size_ = 8;
  std::string image_name_ = "image";
  std::string label_name_ = "label";
  size_t image_ = 0;
  std::optional<size_t> label_;
  std::vector<size_t> others_;  // are mixed too, if the batch holds them and they have a geometry
  bool names_fields_ = false;
  int64_t classes_ = 0;
};

}  // namespace stoker
