#include "order/block_shuffle.h"

#include <algorithm>
#include <array>
#include <mutex>

#include "order/permutation.h"

namespace stoker {
namespace {

// Apart from the keys in order.cpp.
enum class BlockDraw : uint8_t { blocks = 101, rotation = 102, shards = 103 };

// A place among the stretches laid end to end, and the part of them that its cursor covers.
struct CursorPlace {
  int64_t place;
  int64_t cursor_begin;
  int64_t cursor_end;
};

CursorPlace place_in_cursor(int64_t position, int64_t size, int cursors) {
  const auto start_of = [&](int64_t cursor) {
    return cursor * (size / cursors) + std::min(cursor, size % cursors);
  };
  const int64_t cursor = position % cursors;
  return {start_of(cursor) + position / cursors, start_of(cursor), start_of(cursor + 1)};
}

class BlockShuffled final : public Order {
 public:
  BlockShuffled(OrderPointer upstream, int64_t seed, int cursors, int64_t block)
      : upstream_(std::move(upstream)), seed_(seed), cursors_(cursors), block_(block) {}

  int64_t size() const override { return upstream_->size(); }

  void look_up(int64_t epoch, std::span<int64_t> positions) const override {
    const int64_t count = size();
    const int64_t whole_blocks = count / block_;
    const Permutation permutation(std::max<int64_t>(whole_blocks, 1),
                                  make_key(BlockDraw::blocks, seed_, epoch));
    const int64_t rotation = Rng(make_key(BlockDraw::rotation, seed_, epoch)).below(count);
    for (int64_t& position : positions) {
      const int64_t place = place_in_cursor(position, count, cursors_).place;
      const int64_t number = place / block_;
      const int64_t moved = number < whole_blocks ? permutation(number) : number;
      position = (moved * block_ + place % block_ + rotation) % count;
    }
    upstream_->look_up(epoch, positions);
  }

 private:
  OrderPointer upstream_;
  int64_t seed_;
  int cursors_;
  int64_t block_;
};

class ShardShuffled final : public Order {
 public:
  ShardShuffled(OrderPointer upstream, int64_t seed, int cursors,
                const std::vector<int64_t>& shard_ends)
      : upstream_(std::move(upstream)), seed_(seed), cursors_(cursors) {
    // By bisection, which finds the borders in any rising subset and does no harm elsewhere.
    for (const int64_t end : shard_ends) {
      int64_t low = starts_.back();
      for (int64_t high = size(); low < high;) {
        const int64_t middle = low + (high - low) / 2;
        upstream_->at(0, middle) < end ? low = middle + 1 : high = middle;
      }
      starts_.push_back(low);
    }
    starts_.push_back(size());
    starts_.erase(std::unique(starts_.begin(), starts_.end()), starts_.end());
  }

  int64_t size() const override { return upstream_->size(); }

  void look_up(int64_t epoch, std::span<int64_t> positions) const override {
    const std::shared_ptr<const Deal> deal = deal_of(epoch);
    for (int64_t& position : positions) {
      const CursorPlace cursor = place_in_cursor(position, size(), cursors_);
      const auto next = std::upper_bound(deal->places.begin(), deal->places.end(), cursor.place);
      // Where two cursors share a shard, the later cursor starts with its head and the earlier one
      // ends with its tail, which by then is known to start where the head stopped.
      const int64_t before_this_cursor = *next - std::min(*next, cursor.cursor_end);
      position = deal->firsts[next - deal->places.begin() - 1] + before_this_cursor +
                 (cursor.place - std::max(next[-1], cursor.cursor_begin));
    }
    upstream_->look_up(epoch, positions);
  }

 private:
  // An epoch's shards, in its order.
  struct Deal {
    int64_t epoch;
    std::vector<int64_t> firsts = {};
    std::vector<int64_t> places = {0};
  };

  std::shared_ptr<const Deal> deal_of(int64_t epoch) const {
    const std::lock_guard lock(mutex_);
    std::shared_ptr<const Deal>& kept = recent_[static_cast<uint64_t>(epoch) % recent_.size()];
    if (kept && kept->epoch == epoch) return kept;
    const int64_t shards = std::ssize(starts_) - 1;
    const Permutation permutation(std::max<int64_t>(shards, 1),
                                  make_key(BlockDraw::shards, seed_, epoch));
    Deal deal{epoch};
    for (int64_t i = 0; i < shards; ++i) {
      const int64_t shard = permutation(i);
      deal.firsts.push_back(starts_[shard]);
      deal.places.push_back(deal.places.back() + starts_[shard + 1] - starts_[shard]);
    }
    return kept = std::make_shared<Deal>(std::move(deal));
  }

  OrderPointer upstream_;
  int64_t seed_;
  int cursors_;
  std::vector<int64_t> starts_ = {0};  // positions of `upstream`, and at last its size
  mutable std::mutex mutex_;
  mutable std::array<std::shared_ptr<const Deal>, 4> recent_;
};

}  // namespace

OrderPointer block_shuffled(OrderPointer upstream, int64_t seed, int cursors, int64_t block) {
  return std::make_shared<BlockShuffled>(std::move(upstream), seed, cursors, block);
}

OrderPointer shard_shuffled(OrderPointer upstream, int64_t seed, int cursors,
                            const std::vector<int64_t>& shard_ends) {
  return std::make_shared<ShardShuffled>(std::move(upstream), seed, cursors, shard_ends);
}

}  // namespace stoker
