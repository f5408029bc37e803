#include "order/combined.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/random.h"

namespace stoker {
namespace {

class Concatenated final : public Order {
 public:
  explicit Concatenated(std::vector<OrderPart> parts) : parts_(std::move(parts)) {
    for (const OrderPart& part : parts_) starts_.push_back(starts_.back() + part.order->size());
  }

  int64_t size() const override { return starts_.back(); }

  void look_up(int64_t epoch, std::span<int64_t> positions) const override {
    for (int64_t& position : positions) {
      const auto start = std::ranges::upper_bound(starts_, position) - 1;
      const OrderPart& part = parts_[start - starts_.begin()];
      position = part.first + part.order->at(epoch, position - *start);
    }
  }

 private:
  std::vector<OrderPart> parts_;
  std::vector<int64_t> starts_ = {0};
};

// The parts take turns in one fixed pattern that repeats, so any position is found without state.
class Interleaved final : public Order {
 public:
  Interleaved(std::vector<OrderPart> parts, std::span<const double> weights, int64_t count)
      : parts_(std::move(parts)), count_(count) {
    const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
    for (size_t part = 0; part < parts_.size(); ++part) {
      quotas_.push_back(std::max<int64_t>(1, std::llround(weights[part] / total * kPatternLength)));
      // Turns are jittered within their intervals. Evenly spaced, a part could miss some ranks.
      Rng rng(make_key(part));
      const auto quota = static_cast<double>(quotas_.back());
      for (int64_t i = 0; i < quotas_.back(); ++i) {
        turns_.push_back({part, i, (static_cast<double>(i) + rng.uniform()) / quota});
      }
    }
    std::ranges::stable_sort(turns_, [](const Turn& a, const Turn& b) { return a.time < b.time; });
  }

  int64_t size() const override { return count_; }

  void look_up(int64_t epoch, std::span<int64_t> positions) const override {
    for (int64_t& position : positions) {
      const uint64_t overall = (static_cast<uint64_t>(epoch) * count_ + position) % kEndless;
      const Turn turn = turns_[overall % turns_.size()];
      const auto drawn =
          static_cast<int64_t>(overall / turns_.size()) * quotas_[turn.part] + turn.number;
      const OrderPart& part = parts_[turn.part];
      position = part.first + part.order->at(part.first_epoch + drawn / part.order->size(),
                                             drawn % part.order->size());
    }
  }

 private:
  static constexpr double kPatternLength = 100'000;

  struct Turn {
    size_t part;
    int64_t number;  // among that part's turns
    double time;
  };

  std::vector<OrderPart> parts_;
  int64_t count_;
  std::vector<int64_t> quotas_;
  std::vector<Turn> turns_;
};

}  // namespace

OrderPointer concatenated(std::vector<OrderPart> parts) {
  return std::make_shared<Concatenated>(std::move(parts));
}

OrderPointer interleaved(std::vector<OrderPart> parts, std::span<const double> weights,
                         int64_t count) {
  return std::make_shared<Interleaved>(std::move(parts), weights, count);
}

}  // namespace stoker
