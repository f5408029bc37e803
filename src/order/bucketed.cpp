#include <algorithm>
#include <optional>

#include "order/permutation.h"
#include "order/samplers.h"

namespace stoker {
namespace {

class Bucketed final : public Order {
 public:
  Bucketed(Groups buckets, int batch_size, bool whole_batches, int64_t seed)
      : buckets_(std::move(buckets)), batch_size_(batch_size), seed_(seed) {
    for (int64_t bucket = 0; bucket < buckets_.count(); ++bucket) {
      const int64_t size = std::ssize(buckets_[bucket]);
      starts_.push_back(starts_.back() + size - (whole_batches ? size % batch_size_ : 0));
    }
  }

  int64_t size() const override { return starts_.back(); }

  void look_up(int64_t epoch, std::span<int64_t> positions) const override {
    const int64_t whole_batches = size() / batch_size_;
    const Permutation batch_order(std::max<int64_t>(whole_batches, 1),
                                  make_key(SamplerDraw::batches, seed_, epoch));
    std::optional<Permutation> within;
    int64_t bucket = 0;
    for (int64_t& position : positions) {
      const int64_t batch = position / batch_size_;
      if (batch < whole_batches) position += (batch_order(batch) - batch) * batch_size_;
      if (!within || position < starts_[bucket] || position >= starts_[bucket + 1]) {
        bucket = bucket_at(position);
        within.emplace(std::ssize(buckets_[bucket]),
                       make_key(SamplerDraw::bucket, seed_, epoch, bucket));
      }
      position = buckets_[bucket][(*within)(position - starts_[bucket])];
    }
  }

 private:
  int64_t bucket_at(int64_t position) const {
    return std::ranges::upper_bound(starts_, position) - starts_.begin() - 1;
  }

  Groups buckets_;
  std::vector<int64_t> starts_ = {0};  // of each bucket, when they are concatenated
  int64_t batch_size_;
  int64_t seed_;
};

}  // namespace

OrderPointer bucketed_order(Groups buckets, int batch_size, bool whole_batches, int64_t seed) {
  return std::make_shared<Bucketed>(std::move(buckets), batch_size, whole_batches, seed);
}

}  // namespace stoker
