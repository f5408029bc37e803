// An order that a sampler of the host gives anew for each epoch, such as one of PyTorch's.
//
// The engine never calls the sampler from its threads. A spec holds one epoch's order, at first
// that of epoch 0, and the host applies the step "epoch_order" to make the spec of another.
#include <algorithm>

#include "base/random.h"
#include "base/text.h"
#include "pipeline/pipeline_spec.h"

namespace stoker {
namespace {

std::vector<int64_t> int64_values(const Tensor& tensor) {
  if (tensor.dtype != DType::int64) fail(ErrorKind::argument, "sampled: indices must be int64.");
  return {tensor.as<int64_t>(), tensor.as<int64_t>() + tensor.shape.elements()};
}

struct EpochOrderStep {
  Tensor indices;
  std::optional<Tensor> batch_sizes;
  std::optional<int> rank;

  void declare(Parameters& parameters) {
    parameters.required("indices", indices, "Positions among the samples before sampled().");
    parameters.optional("batch_sizes", batch_sizes, "The length of each of a sampler's batches.");
    parameters.optional("rank", rank, "Of a sampler that gives one rank's share.", at_least(0));
  }

  void apply(PipelineSpec& spec) const {
    if (!spec.sampler) fail(ErrorKind::argument, "epoch_order: the pipeline has no sampler.");
    std::vector<int64_t> samples = int64_values(indices);
    const int64_t count = spec.unsampled->size();
    for (const int64_t index : samples) {
      if (index >= 0 && index < count) continue;
      fail(ErrorKind::argument,
           "sampled: the sampler gave the index {}, but the pipeline has {} samples.",
           with_commas(index), with_commas(count));
    }
    spec.unsampled->look_up(0, samples);
    if (batch_sizes) set_batches(int64_values(*batch_sizes), std::ssize(samples), spec);
    spec.order = listed_order(std::move(samples));
    // Such ranks all count positions from 0, and would otherwise augment their rows alike.
    if (rank.value_or(0) > 0) spec.seed = static_cast<int64_t>(make_key(spec.seed, *rank) >> 1);
  }

  static void set_batches(const std::vector<int64_t>& sizes, int64_t samples, PipelineSpec& spec) {
    std::vector<int64_t> starts{0};
    int64_t largest = 1;
    for (const int64_t size : sizes) {
      if (size < 1) fail(ErrorKind::argument, "sampled: the sampler gave an empty batch.");
      starts.push_back(starts.back() + size);
      largest = std::max(largest, size);
    }
    if (starts.back() != samples) {
      fail(ErrorKind::argument, "epoch_order: the batch sizes do not add up to the indices.");
    }
    spec.batch_size = static_cast<int>(largest);
    spec.order_sets_batches = true;
    spec.batch_starts = std::make_shared<const std::vector<int64_t>>(std::move(starts));
  }
};

struct SampledStep {
  Handle sampler;
  bool random = true;
  bool is_sharded = false;

  void declare(Parameters& parameters) {
    parameters.required("sampler", sampler, "Takes an epoch; gives its indices and batch sizes.");
    parameters.optional("random", random, "Whether the order changes from epoch to epoch.");
    parameters.optional("is_sharded", is_sharded, "Whether it gives only this rank's share.");
  }

  void apply(PipelineSpec& spec) const {
    if (is_sharded && spec.world > 1) {
      fail(ErrorKind::argument,
           "sampled: the sampler already gives one rank's share, so remove shard().");
    }
    if (is_sharded) spec.sharding = Sharding::fixed;
    spec.sampler = sampler;
    spec.sampler_is_sharded = is_sharded;
    spec.unsampled = spec.order;
    spec.is_shuffled = random;
    const Value first = sampler->call({0});
    EpochOrderStep order;
    assign_arguments(order, "sampled", *first.dict());
    order.apply(spec);
  }
};

STOKER_STEP("epoch_order", EpochOrderStep);
STOKER_STEP("sampled", SampledStep);

}  // namespace
}  // namespace stoker
