#pragma once

#include <algorithm>
#include <array>
#include <numeric>
#include <optional>

#include "order/permutation.h"

namespace stoker {

// `count` different numbers below `size`, each sequence of them equally likely. The cost does not
// grow with `size`.
class DistinctDraws {
 public:
  DistinctDraws(int64_t size, int64_t count, uint64_t key) {
    if (count > kMostListed) {
      permutation_.emplace(size, key);
      return;
    }
    Rng rng(key);
    const auto begin = listed_.begin();
    if (size <= 2 * count) {
      std::iota(begin, begin + size, 0);
      for (int64_t i = 0; i < count; ++i) std::swap(begin[i], begin[i + rng.below(size - i)]);
      return;
    }
    for (auto next = begin; next != begin + count;) {
      *next = rng.below(size);
      if (std::find(begin, next, *next) == next) ++next;
    }
  }

  int64_t operator[](int64_t number) const {
    return permutation_ ? (*permutation_)(number) : listed_[static_cast<size_t>(number)];
  }

 private:
  static constexpr int64_t kMostListed = 64;

  std::array<int64_t, 2 * kMostListed> listed_;
  std::optional<Permutation> permutation_;
};

}  // namespace stoker
