#pragma once

#include <cstdint>
#include <span>

#include "stoker/tensor.h"

namespace stoker {

// Samples sorted into numbered groups, such as classes. Each group keeps its samples' order.
class Groups {
 public:
  // `group_of[i]` is below `count`, or negative to leave `samples[i]` out.
  Groups(std::span<const int64_t> samples, std::span<const int64_t> group_of, int64_t count);

  int64_t count() const { return table_.shape[0] - total_ - 1; }
  int64_t total() const { return total_; }

  // Group g is samples()[starts()[g]] up to samples()[starts()[g + 1]].
  const int64_t* samples() const { return table_.as<int64_t>(); }
  const int64_t* starts() const { return samples() + total_; }

  std::span<const int64_t> operator[](int64_t group) const {
    return {samples() + starts()[group], samples() + starts()[group + 1]};
  }

 private:
  int64_t total_;
  Tensor table_;
};

}  // namespace stoker
