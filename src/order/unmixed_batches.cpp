#include "order/unmixed_batches.h"

#include <algorithm>

#include "order/permutation.h"
#include "order/samplers.h"

namespace stoker {
namespace {

// Every epoch must cut its batches at the same positions, so the short batches keep their places,
// which are evenly spaced. The full batches are shuffled among the other places.
class UnmixedOrder final : public Order {
 public:
  UnmixedOrder(Groups buckets, int batch_size, bool drop_last, int64_t seed)
      : buckets_(std::move(buckets)), batch_size_(batch_size), seed_(seed) {
    for (int64_t bucket = 0; bucket < buckets_.count(); ++bucket) {
      const int64_t size = std::ssize(buckets_[bucket]);
      full_before_.push_back(full_before_.back() + size / batch_size_);
      if (!drop_last && size % batch_size_ > 0)
        short_batches_.push_back({bucket, size % batch_size_});
    }
    size_ = full_batches() * batch_size_;
    int64_t short_rows = 0;
    for (int64_t number = 0; ShortBatch & batch : short_batches_) {
      batch.full_before = full_batches() * ++number / std::ssize(short_batches_);
      batch.start = batch.full_before * batch_size_ + short_rows;
      short_rows += batch.rows;
    }
    size_ += short_rows;
  }

  int64_t size() const override { return size_; }

  std::vector<int64_t> batch_starts() const {
    std::vector<int64_t> starts = {0};
    for (auto next_short = short_batches_.begin(); starts.back() < size_;) {
      const bool is_short =
          next_short != short_batches_.end() && next_short->start == starts.back();
      starts.push_back(starts.back() + (is_short ? next_short++->rows : batch_size_));
    }
    return starts;
  }

  void look_up(int64_t epoch, std::span<int64_t> positions) const override {
    for (int64_t& position : positions) {
      const Place place = place_of(epoch, position);
      const std::span<const int64_t> members = buckets_[place.bucket];
      const Permutation within(std::ssize(members),
                               make_key(SamplerDraw::bucket, seed_, epoch, place.bucket));
      position = members[within(place.member)];
    }
  }

  // The attempts try different samples, so a bucket's only good one is found.
  int64_t replacement(int64_t epoch, int64_t position, int attempt) const override {
    const std::span<const int64_t> members = buckets_[place_of(epoch, position).bucket];
    Rng rng(make_key(SamplerDraw::replacement, seed_, epoch, position));
    const int64_t count = std::ssize(members);
    return members[Permutation(count, rng.bits())(attempt % count)];
  }

 private:
  struct ShortBatch {
    int64_t bucket;
    int64_t rows;
    int64_t full_before = 0;  // full batches that come before it in the epoch
    int64_t start = 0;
  };

  struct Place {
    int64_t bucket;
    int64_t member;  // in the bucket's shuffled order
  };

  int64_t full_batches() const { return full_before_.back(); }

  Place place_of(int64_t epoch, int64_t position) const {
    // First the short batches are taken out of the position.
    const auto later = std::ranges::upper_bound(short_batches_, position, {}, &ShortBatch::start);
    if (later != short_batches_.begin()) {
      const ShortBatch& last = *std::prev(later);
      const int64_t beyond = position - last.start - last.rows;
      if (beyond < 0) return {last.bucket, std::ssize(buckets_[last.bucket]) + beyond};
      position = last.full_before * batch_size_ + beyond;
    }
    const Permutation shuffle(full_batches(), make_key(SamplerDraw::batches, seed_, epoch));
    const int64_t batch = shuffle(position / batch_size_);
    const int64_t bucket = std::ranges::upper_bound(full_before_, batch) - full_before_.begin() - 1;
    return {bucket, (batch - full_before_[bucket]) * batch_size_ + position % batch_size_};
  }

  Groups buckets_;
  int64_t batch_size_;
  int64_t seed_;
  std::vector<int64_t> full_before_ = {0};  // for each bucket, the full batches of those before it
  std::vector<ShortBatch> short_batches_;
  int64_t size_ = 0;
};

}  // namespace

UnmixedBatches unmixed_batches(Groups buckets, int batch_size, bool drop_last, int64_t seed) {
  const auto order =
      std::make_shared<UnmixedOrder>(std::move(buckets), batch_size, drop_last, seed);
  return {order, order->batch_starts()};
}

}  // namespace stoker
