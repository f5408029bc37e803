// The first step over joined pipelines, which says how their orders combine.
#include <algorithm>

#include "base/lists.h"
#include "order/combined.h"
#include "pipeline/joined.h"

namespace stoker {
namespace {

// The first shuffled part also seeds the ops.
std::vector<OrderPart> orders_of_parts(PipelineSpec& spec, std::string_view owner) {
  const auto* joined = dynamic_cast<const JoinedSource*>(spec.source.get());
  if (joined == nullptr || !spec.step_descriptions.empty()) {
    fail(ErrorKind::argument, "{} must be the first step over joined pipelines.", owner);
  }
  std::vector<OrderPart> orders;
  for (const JoinedSource::Part& part : joined->parts()) {
    orders.push_back({part.pipeline.spec()->order, part.first});
    spec.is_shuffled |= part.pipeline.spec()->is_shuffled;
    if (spec.seed == 0) spec.seed = part.pipeline.spec()->seed;
  }
  return orders;
}

int64_t total_size(const std::vector<OrderPart>& parts, std::string_view complaint) {
  int64_t total = 0;
  for (const OrderPart& part : parts) {
    if (part.order->size() >= kEndless - total) fail(ErrorKind::argument, "{}", complaint);
    total += part.order->size();
  }
  return total;
}

struct ConcatStep {
  void declare(Parameters& /*parameters*/) {}

  void apply(PipelineSpec& spec) const {
    std::vector<OrderPart> parts = orders_of_parts(spec, "concat");
    total_size(parts, "concat: one of the pipelines never ends.");
    spec.order = concatenated(std::move(parts));
  }
};

struct MixStep {
  std::vector<double> weights;
  std::optional<int64_t> samples;
  std::optional<int64_t> seed = 0;

  void declare(Parameters& parameters) {
    parameters.required("weights", weights, "Each pipeline's share.", between(0, 1e300));
    parameters.optional("samples", samples, "Samples an epoch.", between(1, 0x1p53));
    parameters.optional("seed", seed,
                        "Changes each pipeline's order; None leaves them as they are.");
  }

  // Pipelines with one seed would share a permutation, so each then starts at an epoch of its own.
  void separate(std::vector<OrderPart>& parts, const JoinedSource& joined) const {
    auto seeds = mapped(joined.parts(),
                        [](const JoinedSource::Part& part) { return part.pipeline.spec()->seed; });
    for (size_t i = 0; seed && i < parts.size(); ++i) {
      if (*seed == 0 && std::ranges::count(seeds, seeds[i]) == 1) continue;
      parts[i].first_epoch = static_cast<int64_t>(make_key(*seed, i) >> 33);
    }
  }

  void apply(PipelineSpec& spec) const {
    std::vector<OrderPart> all = orders_of_parts(spec, "mix");
    separate(all, dynamic_cast<const JoinedSource&>(*spec.source));
    if (weights.size() != all.size()) {
      fail(ErrorKind::argument, "mix: {} weights for {} pipelines.", weights.size(), all.size());
    }
    std::vector<OrderPart> parts;
    std::vector<double> shares;
    for (size_t i = 0; i < all.size(); ++i) {
      if (weights[i] == 0) continue;
      if (all[i].order->size() == 0) fail(ErrorKind::argument, "mix: pipeline {} is empty.", i);
      parts.push_back(all[i]);
      shares.push_back(weights[i]);
    }
    if (parts.empty()) fail(ErrorKind::argument, "mix: every weight is 0.");
    const int64_t count =
        samples ? *samples : total_size(parts, "mix: a pipeline never ends, so give samples=.");
    spec.order = interleaved(std::move(parts), shares, count);
  }
};

STOKER_STEP("concat", ConcatStep);
STOKER_STEP("mix", MixStep);

}  // namespace
}  // namespace stoker
