#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace stoker {

// Samples that must stay on one side of a split.
struct SplitUnit {
  int64_t size = 0;
  int64_t stratum = 0;
};

// The part that each unit goes to. Part i gets `sizes[i]` samples, and of each stratum its
// proportion: exactly where every unit is one sample, and otherwise as nearly as one pass finds.
// There must be at least as many units as parts that are not to be empty.
std::vector<size_t> split_units(std::span<const SplitUnit> units, std::span<const int64_t> sizes,
                                int64_t seed);

}  // namespace stoker
