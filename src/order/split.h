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

// Returns the part that each unit goes to. Part i gets `sizes[i]` samples and its proportion of
// each stratum. That is exact if every unit is one sample, and otherwise a one-pass approximation.
// There must be at least as many units as non-empty parts.
std::vector<size_t> split_units(std::span<const SplitUnit> units, std::span<const int64_t> sizes,
                                int64_t seed);

}  // namespace stoker
