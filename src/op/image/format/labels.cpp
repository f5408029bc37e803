#include "op/image/format/labels.h"

#include <algorithm>
#include <cmath>

#include "base/elements.h"
#include "base/fail.h"

namespace stoker {

void write_one_hot(const Tensor& labels, bool has_names, double smoothing, std::span<float> vector,
                   std::string_view owner) {
  const auto classes = static_cast<double>(vector.size());
  std::ranges::fill(vector, static_cast<float>(smoothing / classes));
  for (int64_t i = 0; i < labels.shape.elements(); ++i) {
    const double label = number_in(element_at(labels, i));
    if (label == -1 && has_names) {
      if (labels.shape.rank() == 0) std::ranges::fill(vector, 0.0F);
      continue;
    }
    if (label < 0 || label >= classes || label != std::floor(label)) {
      fail(ErrorKind::shape, "{}: labels must be whole numbers from 0 to {}; got {}.", owner,
           vector.size() - 1, label);
    }
    vector[static_cast<size_t>(label)] = static_cast<float>(1 - smoothing + smoothing / classes);
  }
}

}  // namespace stoker
