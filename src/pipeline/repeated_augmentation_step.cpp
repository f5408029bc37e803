// Repeated augmentation (Hoffer and others, 2020), with the copies of a sample on different ranks.
//
// Copies lie next to each other in the stream, and count as substreams of it. BatchSchedule sorts a
// global batch by substream before it cuts the ranks' slices, which moves the copies far apart.
#include <cmath>

#include "pipeline/pipeline_spec.h"

namespace stoker {
namespace {

// An epoch keeps its length. Whole rounds of a block shuffle's lanes repeat, so that each lane
// still reads in sequence.
class RepeatedRounds final : public Order {
 public:
  RepeatedRounds(OrderPointer upstream, double repeats, int lanes)
      : upstream_(std::move(upstream)), repeats_(repeats), lanes_(lanes) {}

  int64_t size() const override { return upstream_->size(); }

  void look_up(int64_t epoch, std::span<int64_t> positions) const override {
    for (int64_t& position : positions) position = upstream_position(position);
    upstream_->look_up(epoch, positions);
  }

  int64_t replacement(int64_t epoch, int64_t position, int attempt) const override {
    return upstream_->replacement(epoch, upstream_position(position), attempt);
  }

 private:
  int64_t upstream_position(int64_t position) const {
    const int64_t round = position / lanes_;
    return static_cast<int64_t>(static_cast<double>(round) / repeats_) * lanes_ + position % lanes_;
  }

  OrderPointer upstream_;
  double repeats_;
  int64_t lanes_;
};

struct RepeatedAugmentationStep {
  double repeats = 3;

  void declare(Parameters& parameters) {
    parameters.optional("repeats", repeats, "Times that a sample comes.", between(1, 1024));
  }

  void apply(PipelineSpec& spec) const {
    if (!spec.is_shuffled) {
      fail(ErrorKind::argument,
           "repeated_augmentation() uses only a part of the samples in each epoch, so it must "
           "follow shuffle().");
    }
    spec.order = std::make_shared<RepeatedRounds>(spec.order, repeats, spec.lanes);
    spec.lanes *= static_cast<int>(std::ceil(repeats));
  }
};

STOKER_STEP("repeated_augmentation", RepeatedAugmentationStep);

}  // namespace
}  // namespace stoker
