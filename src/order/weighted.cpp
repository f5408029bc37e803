#include <algorithm>

#include "base/random.h"
#include "order/samplers.h"

namespace stoker {
namespace {

// The alias method: a draw picks one of equally likely cells, and then one of its two samples.
class Weighted final : public Order {
 public:
  Weighted(std::span<const int64_t> samples, std::span<const double> weights, int64_t count,
           int64_t seed)
      : cells_(samples.size()), count_(count), seed_(seed) {
    // Dividing by the largest first keeps the sum finite.
    const double largest = *std::ranges::max_element(weights);
    double total = 0;
    for (const double weight : weights) total += weight / largest;
    std::vector<size_t> light;
    std::vector<size_t> heavy;
    for (size_t i = 0; i < cells_.size(); ++i) {
      const double share = weights[i] / largest / total * static_cast<double>(cells_.size());
      cells_[i] = {share, samples[i], samples[i]};
      (share < 1 ? light : heavy).push_back(i);
    }
    while (!light.empty() && !heavy.empty()) {
      Cell& filled = cells_[light.back()];
      Cell& donor = cells_[heavy.back()];
      light.pop_back();
      filled.alias = donor.sample;
      donor.share -= 1 - filled.share;
      if (donor.share >= 1) continue;
      light.push_back(heavy.back());
      heavy.pop_back();
    }
  }

  int64_t size() const override { return count_; }

  void look_up(int64_t epoch, std::span<int64_t> positions) const override {
    const uint64_t key = make_key(SamplerDraw::weighted, seed_, epoch);
    for (int64_t& position : positions) position = draw(make_key(key, position));
  }

  int64_t replacement(int64_t epoch, int64_t position, int attempt) const override {
    return draw(make_key(SamplerDraw::replacement, seed_, epoch, position, attempt));
  }

 private:
  struct Cell {
    double share;  // the probability of `sample`; otherwise `alias` is drawn
    int64_t sample;
    int64_t alias;
  };

  int64_t draw(uint64_t key) const {
    Rng rng(key);
    const Cell& cell = cells_[static_cast<size_t>(rng.below(std::ssize(cells_)))];
    return rng.chance(cell.share) ? cell.sample : cell.alias;
  }

  std::vector<Cell> cells_;
  int64_t count_;
  int64_t seed_;
};

}  // namespace

OrderPointer weighted_order(std::span<const int64_t> samples, std::span<const double> weights,
                            int64_t count, int64_t seed) {
  return std::make_shared<Weighted>(samples, weights, count, seed);
}

}  // namespace stoker
