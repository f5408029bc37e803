#include "order/split.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

#include "base/system/thread_context.h"
#include "order/permutation.h"
#include "order/samplers.h"

namespace stoker {
namespace {

// Units are copied here, so that the passes over the shuffled units read memory sequentially.
struct NumberedUnit {
  int64_t number;
  SplitUnit unit;
};

// Returns the strata in random order, each with its units in random order.
std::vector<NumberedUnit> shuffle_by_stratum(std::span<const SplitUnit> units, int64_t seed) {
  int64_t strata = 1;
  for (const SplitUnit& unit : units) strata = std::max(strata, unit.stratum + 1);
  std::vector<int64_t> counts(static_cast<size_t>(strata));
  for (const SplitUnit& unit : units) ++counts[unit.stratum];
  const Permutation stratum_order(strata, make_key(SamplerDraw::split, seed, 1));
  std::vector<int64_t> by_place(counts.size());
  for (int64_t stratum = 0; stratum < strata; ++stratum) by_place[stratum_order(stratum)] = stratum;
  std::vector<int64_t> next(counts.size());
  int64_t first = 0;
  for (const int64_t stratum : by_place)
    next[stratum] = std::exchange(first, first + counts[stratum]);

  const Permutation unit_order(std::ssize(units), make_key(SamplerDraw::split, seed, 0));
  std::vector<NumberedUnit> shuffled(units.size());
  // Drawing a run of numbers first lets the processor fetch their units together.
  std::array<int64_t, 256> numbers{};
  for (int64_t start = 0; start < std::ssize(units); start += std::ssize(numbers)) {
    check_interrupt_at(start + std::ssize(numbers) - 1);
    const int64_t count = std::min<int64_t>(std::ssize(numbers), std::ssize(units) - start);
    const std::span<int64_t> run = std::span(numbers).first(static_cast<size_t>(count));
    std::iota(run.begin(), run.end(), start);
    unit_order.apply(run);
    for (const int64_t number : run) {
      shuffled[next[units[number].stratum]++] = {number, units[number]};
    }
  }
  return shuffled;
}

// Moves about `wanted` samples out of `left`. Each stratum's rounding error carries to the next.
// Rounding at a random threshold, and not at 0.5, gives every sample the same chance.
std::vector<int64_t> take_part(std::vector<NumberedUnit>& left, int64_t wanted, size_t most_units,
                               double rounding) {
  int64_t total = 0;
  for (const NumberedUnit& each : left) total += each.unit.size;
  std::vector<int64_t> part;
  auto rest = left.begin();
  int64_t seen = 0;
  int64_t taken = 0;
  for (auto first = left.begin(); first != left.end();) {
    auto end = first;
    for (; end != left.end() && end->unit.stratum == first->unit.stratum; ++end) {
      seen += end->unit.size;
    }
    const double due = static_cast<double>(wanted) * static_cast<double>(seen) / total;
    for (; first != end; ++first) {
      check_interrupt_at(first - left.begin());
      const int64_t size = first->unit.size;
      if (taken + 0.5 * (size - 1) + rounding < due && part.size() < most_units) {
        part.push_back(first->number);
        taken += size;
      } else {
        *rest++ = *first;
      }
    }
  }
  left.erase(rest, left.end());
  if (part.empty()) {
    const auto smallest = std::ranges::min_element(left, {}, [](auto x) { return x.unit.size; });
    part.push_back(smallest->number);
    left.erase(smallest);
  }
  return part;
}

}  // namespace

std::vector<size_t> split_units(std::span<const SplitUnit> units, std::span<const int64_t> sizes,
                                int64_t seed) {
  // The largest part goes last, since it takes what the others leave.
  std::vector<size_t> turns(sizes.size());
  std::iota(turns.begin(), turns.end(), 0);
  std::ranges::stable_sort(turns, [&](size_t a, size_t b) { return sizes[a] < sizes[b]; });
  std::vector<size_t> part_of(units.size(), turns.back());
  check_interrupt();
  std::vector<NumberedUnit> left = shuffle_by_stratum(units, seed);
  for (size_t turn = 0; turn + 1 < turns.size(); ++turn) {
    const size_t part = turns[turn];
    if (sizes[part] == 0) continue;
    const size_t most_units = left.size() - (turns.size() - 1 - turn);
    const double rounding = Rng(make_key(SamplerDraw::split, seed, 2, part)).uniform(0.001, 0.999);
    for (const int64_t unit : take_part(left, sizes[part], most_units, rounding)) {
      part_of[unit] = part;
    }
  }
  return part_of;
}

}  // namespace stoker
