#include "order/split.h"

#include <algorithm>
#include <numeric>

#include "base/long_loop.h"
#include "order/permutation.h"
#include "order/samplers.h"

namespace stoker {
namespace {

// Random strata one after another, each with its units in a random order.
std::vector<int64_t> deal_order(std::span<const SplitUnit> units, int64_t seed) {
  int64_t strata = 1;
  for (const SplitUnit& unit : units) strata = std::max(strata, unit.stratum + 1);
  const Permutation unit_order(std::ssize(units), make_key(SamplerDraw::split, seed, 0));
  const Permutation stratum_order(strata, make_key(SamplerDraw::split, seed, 1));
  std::vector<int64_t> places(static_cast<size_t>(strata));
  for (int64_t i = 0; i < strata; ++i) places[i] = stratum_order(i);
  std::vector<int64_t> shuffled(units.size());
  std::vector<int64_t> group_of(units.size());
  for (int64_t i = 0; i < std::ssize(units); ++i) {
    check_interrupt_at(i);
    shuffled[i] = unit_order(i);
    group_of[i] = places[units[shuffled[i]].stratum];
  }
  const Groups groups(shuffled, group_of, strata);
  return {groups.samples(), groups.samples() + groups.total()};
}

// Moves about `wanted` samples out of `left`. What one stratum is rounded by, the next makes up.
// Rounding at a random point, and not at a half, leaves every sample the same chance.
std::vector<int64_t> take_part(std::span<const SplitUnit> units, std::vector<int64_t>& left,
                               int64_t wanted, size_t most_units, double rounding) {
  int64_t total = 0;
  for (const int64_t unit : left) total += units[unit].size;
  std::vector<int64_t> part;
  std::vector<int64_t> rest;
  int64_t seen = 0;
  int64_t taken = 0;
  for (auto first = left.begin(); first != left.end();) {
    auto end = first;
    for (; end != left.end() && units[*end].stratum == units[*first].stratum; ++end) {
      check_interrupt_at(end - left.begin());
      seen += units[*end].size;
    }
    const double due = static_cast<double>(wanted) * static_cast<double>(seen) / total;
    for (; first != end; ++first) {
      check_interrupt_at(first - left.begin());
      const int64_t size = units[*first].size;
      const bool comes_nearer =
          taken + 0.5 * (size - 1) + rounding < due && part.size() < most_units;
      (comes_nearer ? part : rest).push_back(*first);
      if (comes_nearer) taken += size;
    }
  }
  if (part.empty()) {
    const auto smallest = std::min_element(rest.begin(), rest.end(), [&](int64_t a, int64_t b) {
      return units[a].size < units[b].size;
    });
    part.push_back(*smallest);
    rest.erase(smallest);
  }
  left = std::move(rest);
  return part;
}

}  // namespace

std::vector<size_t> split_units(std::span<const SplitUnit> units, std::span<const int64_t> sizes,
                                int64_t seed) {
  // The largest part goes last, since it takes what the others leave.
  std::vector<size_t> turns(sizes.size());
  std::iota(turns.begin(), turns.end(), 0);
  std::stable_sort(turns.begin(), turns.end(),
                   [&](size_t a, size_t b) { return sizes[a] < sizes[b]; });
  std::vector<size_t> part_of(units.size(), turns.back());
  check_interrupt();
  std::vector<int64_t> left = deal_order(units, seed);
  for (size_t turn = 0; turn + 1 < turns.size(); ++turn) {
    const size_t part = turns[turn];
    if (sizes[part] == 0) continue;
    const size_t most_units = left.size() - (turns.size() - 1 - turn);
    const double rounding = Rng(make_key(SamplerDraw::split, seed, 2, part)).uniform(0.001, 0.999);
    for (const int64_t unit : take_part(units, left, sizes[part], most_units, rounding)) {
      part_of[unit] = part;
    }
  }
  return part_of;
}

}  // namespace stoker
