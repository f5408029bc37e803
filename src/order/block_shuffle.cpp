#include "order/block_shuffle.h"

#include <algorithm>
#include <array>
#include <mutex>

#include "order/permutation.h"

namespace stoker {
namespace {

// These values differ from those of OrderDraw and SamplerDraw, so that the draws are independent.
enum class BlockDraw : uint8_t { blocks = 101, rotation = 102, shards = 103 };

// An offset into the permuted sequence of blocks, and the range that its substream covers.
struct SubstreamPlace {
  int64_t place;
  int64_t substream_begin;
  int64_t substream_end;
};

SubstreamPlace place_in_substream(int64_t position, int64_t size, int substreams) {
  const auto start_of = [&](int64_t substream) {
    return substream * (size / substreams) + std::min(substream, size % substreams);
  };
  const int64_t substream = position % substreams;
  return {start_of(substream) + position / substreams, start_of(substream),
          start_of(substream + 1)};
}

class BlockShuffled final : public Order {
 public:
  BlockShuffled(OrderPointer upstream, int64_t seed, int substreams, int64_t block)
      : upstream_(std::move(upstream)), seed_(seed), substreams_(substreams), block_(block) {}

  int64_t size() const override { return upstream_->size(); }

  void look_up(int64_t epoch, std::span<int64_t> positions) const override {
    const int64_t count = size();
    const int64_t whole_blocks = count / block_;
    const Permutation permutation(std::max<int64_t>(whole_blocks, 1),
                                  make_key(BlockDraw::blocks, seed_, epoch));
    const int64_t rotation = Rng(make_key(BlockDraw::rotation, seed_, epoch)).below(count);
    for (int64_t& position : positions) {
      const int64_t place = place_in_substream(position, count, substreams_).place;
      const int64_t number = place / block_;
      const int64_t moved = number < whole_blocks ? permutation(number) : number;
      position = (moved * block_ + place % block_ + rotation) % count;
    }
    upstream_->look_up(epoch, positions);
  }

 private:
  OrderPointer upstream_;
  int64_t seed_;
  int substreams_;
  int64_t block_;
};

class ShardShuffled final : public Order {
 public:
  ShardShuffled(OrderPointer upstream, int64_t seed, int substreams,
                const std::vector<int64_t>& shard_ends)
      : upstream_(std::move(upstream)), seed_(seed), substreams_(substreams) {
    // Bisection finds the shard boundaries in any increasing subset, and is harmless otherwise.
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
    const std::shared_ptr<const EpochLayout> layout = layout_of(epoch);
    for (int64_t& position : positions) {
      const SubstreamPlace substream = place_in_substream(position, size(), substreams_);
      const auto next =
          std::upper_bound(layout->places.begin(), layout->places.end(), substream.place);
      // A shard that spans two substreams is still read from its start. The later substream reads
      // the head first, and the earlier one reads the tail last, when its offset is known.
      const int64_t before_this_substream = *next - std::min(*next, substream.substream_end);
      position = layout->firsts[next - layout->places.begin() - 1] + before_this_substream +
                 (substream.place - std::max(next[-1], substream.substream_begin));
    }
    upstream_->look_up(epoch, positions);
  }

 private:
  // One epoch's shards in shuffled order: their first positions in `upstream`, and their offsets.
  struct EpochLayout {
    int64_t epoch;
    std::vector<int64_t> firsts = {};
    std::vector<int64_t> places = {0};
  };

  std::shared_ptr<const EpochLayout> layout_of(int64_t epoch) const {
    const std::lock_guard lock(mutex_);
    std::shared_ptr<const EpochLayout>& kept =
        recent_[static_cast<uint64_t>(epoch) % recent_.size()];
    if (kept && kept->epoch == epoch) return kept;
    const int64_t shards = std::ssize(starts_) - 1;
    const Permutation permutation(std::max<int64_t>(shards, 1),
                                  make_key(BlockDraw::shards, seed_, epoch));
    EpochLayout layout{epoch};
    for (int64_t i = 0; i < shards; ++i) {
      const int64_t shard = permutation(i);
      layout.firsts.push_back(starts_[shard]);
      layout.places.push_back(layout.places.back() + starts_[shard + 1] - starts_[shard]);
    }
    return kept = std::make_shared<EpochLayout>(std::move(layout));
  }

  OrderPointer upstream_;
  int64_t seed_;
  int substreams_;
  std::vector<int64_t> starts_ = {0};  // where each shard starts in `upstream`, then its size
  mutable std::mutex mutex_;
  mutable std::array<std::shared_ptr<const EpochLayout>, 4> recent_;
};

}  // namespace

OrderPointer block_shuffled(OrderPointer upstream, int64_t seed, int substreams, int64_t block) {
  return std::make_shared<BlockShuffled>(std::move(upstream), seed, substreams, block);
}

OrderPointer shard_shuffled(OrderPointer upstream, int64_t seed, int substreams,
                            const std::vector<int64_t>& shard_ends) {
  return std::make_shared<ShardShuffled>(std::move(upstream), seed, substreams, shard_ends);
}

}  // namespace stoker
