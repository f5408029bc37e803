#include "order/order.h"

#include <algorithm>
#include <numeric>

#include "base/fail.h"
#include "base/system/thread_context.h"
#include "order/permutation.h"

namespace stoker {
namespace {

// Keeps the keys of this file's draws apart from each other and from those of ops.
enum class OrderDraw : uint8_t { shuffle = 1, replacement = 2 };

class Sequence final : public Order {
 public:
  explicit Sequence(int64_t count) : count_(count) {}

  int64_t size() const override { return count_; }
  void look_up(int64_t /*epoch*/, std::span<int64_t> /*positions*/) const override {}

 private:
  int64_t count_;
};

class Listed final : public Order {
 public:
  explicit Listed(std::vector<int64_t> indices) : indices_(std::move(indices)) {}

  int64_t size() const override { return std::ssize(indices_); }
  void look_up(int64_t /*epoch*/, std::span<int64_t> positions) const override {
    for (int64_t& position : positions) position = indices_[static_cast<size_t>(position)];
  }

 private:
  std::vector<int64_t> indices_;
};

class Shuffled final : public Order {
 public:
  Shuffled(OrderPointer upstream, int64_t seed, int run)
      : upstream_(std::move(upstream)), seed_(seed), run_(upstream_->size() % run == 0 ? run : 1) {}

  int64_t size() const override { return upstream_->size(); }
  void look_up(int64_t epoch, std::span<int64_t> positions) const override {
    const Permutation permutation(size() / run_, make_key(OrderDraw::shuffle, seed_, epoch));
    if (run_ == 1) {
      permutation.apply(positions);
    } else {
      for (int64_t& position : positions) {
        int64_t number = position / run_;
        permutation.apply({&number, 1});
        position = number * run_ + position % run_;
      }
    }
    upstream_->look_up(epoch, positions);
  }

 private:
  OrderPointer upstream_;
  int64_t seed_;
  int run_;
};

class Sliced final : public Order {
 public:
  Sliced(OrderPointer upstream, int64_t first, int64_t count)
      : upstream_(std::move(upstream)),
        first_(first),
        count_(std::clamp<int64_t>(upstream_->size() - first, 0, count)) {}

  int64_t size() const override { return count_; }
  void look_up(int64_t epoch, std::span<int64_t> positions) const override {
    for (int64_t& position : positions) position += first_;
    upstream_->look_up(epoch, positions);
  }

  // A finite slice draws replacements only from itself, since the rest may be a test set.
  int64_t replacement(int64_t epoch, int64_t position, int attempt) const override {
    return upstream_->size() == kEndless ? upstream_->replacement(epoch, position + first_, attempt)
                                         : Order::replacement(epoch, position, attempt);
  }

 private:
  OrderPointer upstream_;
  int64_t first_;
  int64_t count_;
};

class Repeated final : public Order {
 public:
  Repeated(OrderPointer upstream, int64_t times) : upstream_(std::move(upstream)), times_(times) {}

  int64_t size() const override {
    const int64_t once = upstream_->size();
    return once > 0 && times_ >= kEndless / once ? kEndless : once * times_;
  }

  void look_up(int64_t epoch, std::span<int64_t> positions) const override {
    const int64_t once = upstream_->size();
    while (!positions.empty()) {
      const int64_t pass = positions.front() / once;
      size_t run = 0;
      while (run < positions.size() && positions[run] / once == pass) positions[run++] %= once;
      upstream_->look_up(epoch_of(epoch, pass), positions.first(run));
      positions = positions.subspan(run);
    }
  }

  int64_t replacement(int64_t epoch, int64_t position, int attempt) const override {
    const int64_t once = upstream_->size();
    return upstream_->replacement(epoch_of(epoch, position / once), position % once, attempt);
  }

 private:
  static constexpr int64_t kPassesAnEpoch = int64_t{1} << 32;

  int64_t epoch_of(int64_t epoch, int64_t pass) const {
    return static_cast<int64_t>(static_cast<uint64_t>(epoch) * std::min(times_, kPassesAnEpoch) +
                                pass);
  }

  OrderPointer upstream_;
  int64_t times_;
};

}  // namespace

int64_t Order::replacement(int64_t epoch, int64_t position, int attempt) const {
  Rng rng(make_key(OrderDraw::replacement, epoch, position, attempt));
  const int64_t others = std::clamp<int64_t>(size() - 1, 1, int64_t{1} << 32);
  return at(epoch, (position + 1 + rng.below(others)) % size());
}

OrderPointer in_sequence(int64_t count) { return std::make_shared<Sequence>(count); }

OrderPointer listed_order(std::vector<int64_t> indices) {
  return std::make_shared<Listed>(std::move(indices));
}

OrderPointer shuffled(OrderPointer upstream, int64_t seed, int run) {
  return std::make_shared<Shuffled>(std::move(upstream), seed, run);
}

OrderPointer sliced(OrderPointer upstream, int64_t first, int64_t count) {
  return std::make_shared<Sliced>(std::move(upstream), first, count);
}

OrderPointer repeated(OrderPointer upstream, int64_t times) {
  return std::make_shared<Repeated>(std::move(upstream), times);
}

std::vector<int64_t> members_of(const Order& order) {
  if (order.size() == kEndless) {
    fail(ErrorKind::argument, "the samples never end here; put this step before the endless one.");
  }
  std::vector<int64_t> indices(static_cast<size_t>(order.size()));
  std::iota(indices.begin(), indices.end(), 0);
  constexpr size_t kAtOnce = 1 << 16;
  for (size_t first = 0; first < indices.size(); first += kAtOnce) {
    check_interrupt();
    order.look_up(0, std::span(indices).subspan(first, std::min(kAtOnce, indices.size() - first)));
  }
  return indices;
}

}  // namespace stoker
