// The steps that draw samples by their class, weight or length.
#include <algorithm>
#include <numeric>

#include "base/lists.h"
#include "base/text.h"
#include "order/distinct_draws.h"
#include "order/samplers.h"
#include "pipeline/classes.h"

namespace stoker {
namespace {

constexpr int kLargestBatch = 1 << 28;

struct SeededStep {
  std::optional<int64_t> seed;

  void declare_seed(Parameters& parameters) {
    parameters.optional("seed", seed, "Of the order and the ops; None keeps the pipeline's.");
  }

  int64_t adopt_seed(PipelineSpec& spec) const {
    spec.is_shuffled = true;
    return spec.seed = seed.value_or(spec.seed);
  }
};

void fix_batches(int64_t size, PipelineSpec& spec, std::string_view owner) {
  if (spec.batch_size) {
    fail(ErrorKind::argument, "{} makes the batches itself; remove the batch({}) before it.", owner,
         *spec.batch_size);
  }
  if (size > kLargestBatch) {
    fail(ErrorKind::argument, "{}: a batch of {} is over the limit of {}.", owner,
         with_commas(size), with_commas(kLargestBatch));
  }
  spec.batch_size = static_cast<int>(size);
  spec.order_sets_batches = true;
}

struct BalancedStep : SeededStep {
  int classes_per_batch = 0;
  int examples_per_class = 0;
  std::optional<int64_t> steps;
  Value by = "label";
  std::optional<std::vector<Value>> classes;
  std::optional<int64_t> max_per_class;

  void declare(Parameters& parameters) {
    parameters.required("classes_per_batch", classes_per_batch, "For one rank.", at_least(1));
    parameters.required("examples_per_class", examples_per_class, "In a batch.", at_least(1));
    parameters.optional("steps", steps, "Batches an epoch, for each rank.", between(1, 0x1p32));
    declare_seed(parameters);
    parameters.optional("by", by, "The field that holds the class, or the classes themselves.");
    parameters.optional("classes", classes, "The classes to draw from; None is all.");
    parameters.optional("max_per_class", max_per_class, "Examples ever used.", at_least(1));
  }

  void apply(PipelineSpec& spec) const {
    const std::vector<int64_t> samples = distinct_samples(spec, "balanced");
    const int64_t batch = int64_t{classes_per_batch} * examples_per_class;
    fix_batches(batch, spec, "balanced");
    adopt_seed(spec);
    Groups groups = group(spec, samples);
    if (groups.count() < classes_per_batch) {
      fail(ErrorKind::argument, "balanced: a batch takes {} classes, but {} only {}.",
           with_commas(classes_per_batch), classes ? "`classes` leaves" : "the samples have",
           with_commas(groups.count()));
    }
    if (max_per_class) groups = capped(groups, spec.seed);
    const int64_t batches = (groups.total() + batch - 1) / batch;
    spec.order =
        balanced_order(std::move(groups), classes_per_batch, examples_per_class, spec.seed);
    if (!steps) spec.order = sliced(spec.order, 0, batches * batch);
    spec.steps = steps;
    // Ranks that the last global batch does not reach still get a whole batch each.
    spec.pad_last = true;
  }

  Groups group(const PipelineSpec& spec, const std::vector<int64_t>& samples) const {
    Classes found(spec, by, samples, "balanced");
    if (!classes && !found.unlabelled()) return {samples, found.of_samples(), found.count()};
    std::vector<int64_t> renumbered(static_cast<size_t>(found.count()), -1);
    int64_t kept = 0;
    for (int64_t number = 0; !classes && number < found.count(); ++number) {
      if (number != found.unlabelled()) renumbered[number] = kept++;
    }
    for (const Value& name : classes.value_or(List())) {
      const std::optional<int64_t> number = found.find(name);
      if (number && renumbered[*number] < 0) renumbered[*number] = kept++;
    }
    std::vector<int64_t> group_of = found.of_samples();
    for (int64_t& number : group_of) number = renumbered[number];
    return {samples, group_of, kept};
  }

  Groups capped(const Groups& groups, int64_t key) const {
    std::vector<int64_t> samples;
    std::vector<int64_t> group_of;
    for (int64_t number = 0; number < groups.count(); ++number) {
      const std::span<const int64_t> members = groups[number];
      const int64_t count = std::min<int64_t>(*max_per_class, std::ssize(members));
      const DistinctDraws draws(std::ssize(members), count,
                                make_key(SamplerDraw::cap, key, number));
      for (int64_t i = 0; i < count; ++i) samples.push_back(members[draws[i]]);
      group_of.resize(samples.size(), number);
    }
    return {samples, group_of, groups.count()};
  }
};

struct WeightedStep : SeededStep {
  Value weights;
  std::optional<std::vector<Value>> classes;
  std::optional<std::vector<Value>> class_weights;
  Value by = "label";
  std::optional<int64_t> samples;

  void declare(Parameters& parameters) {
    parameters.optional("weights", weights, "A field, or a weight for each sample.");
    parameters.optional("classes", classes, "Or else these classes");
    parameters.optional("class_weights", class_weights, "have these weights; None evens them out.");
    parameters.optional("by", by, "The field that holds the class, or the classes themselves.");
    parameters.optional("samples", samples, "Draws an epoch, over all ranks.", between(1, 0x1p53));
    declare_seed(parameters);
  }

  void apply(PipelineSpec& spec) const {
    std::vector<int64_t> members = distinct_samples(spec, "weighted");
    std::vector<double> found =
        weights.is_null() ? weights_by_class(spec, members) : own_weights(spec, members);
    const int64_t count = std::ssize(members);
    size_t kept = 0;
    for (size_t i = 0; i < members.size(); ++i) {
      if (found[i] == 0) continue;
      members[kept] = members[i];
      found[kept++] = found[i];
    }
    if (kept == 0) fail(ErrorKind::argument, "weighted: all {} weights are 0.", with_commas(count));
    spec.order = weighted_order({members.data(), kept}, {found.data(), kept},
                                samples.value_or(count), adopt_seed(spec));
  }

  std::vector<double> own_weights(const PipelineSpec& spec,
                                  const std::vector<int64_t>& members) const {
    const Metadata metadata(spec, weights, members, "weighted");
    std::vector<double> found = metadata.finite_numbers();
    for (size_t i = 0; i < found.size(); ++i) {
      if (found[i] < 0) metadata.refuse(i, "a weight cannot be negative");
    }
    return found;
  }

  std::vector<double> weights_by_class(const PipelineSpec& spec,
                                       const std::vector<int64_t>& members) const {
    Classes found(spec, by, members, "weighted");
    const std::vector<double> of_class = class_weights ? listed(found) : inverse_frequency(found);
    return mapped(found.of_samples(), [&](const int64_t number) { return of_class[number]; });
  }

  static std::vector<double> inverse_frequency(const Classes& found) {
    std::vector<double> of_class(static_cast<size_t>(found.count()));
    for (const int64_t number : found.of_samples()) ++of_class[number];
    for (double& weight : of_class) weight = 1 / weight;
    if (const auto number = found.unlabelled()) of_class[*number] = 0;
    return of_class;
  }

  std::vector<double> listed(Classes& found) const {
    if (!classes || classes->size() != class_weights->size()) {
      fail(ErrorKind::argument, "weighted: classes and class_weights must be equally long.");
    }
    std::vector<double> of_class(static_cast<size_t>(found.count()), -1);
    if (const auto number = found.unlabelled()) of_class[*number] = 0;
    for (size_t i = 0; i < classes->size(); ++i) {
      double weight = 0;
      if (!Argument<double>::parse((*class_weights)[i], weight) || weight < 0) {
        fail(ErrorKind::argument,
             "weighted: the weight of class {} is {}; expected a finite number, 0 or more.",
             (*classes)[i].to_string(), (*class_weights)[i].to_string());
      }
      if (const auto number = found.find((*classes)[i])) of_class[*number] = weight;
    }
    if (const auto unset = std::ranges::find(of_class, -1); unset != of_class.end()) {
      fail(ErrorKind::argument, "weighted: {} of the {} classes have no weight, such as {}.",
           with_commas(std::count(unset, of_class.end(), -1)), with_commas(found.count()),
           found.name_of_class(unset - of_class.begin()));
    }
    return of_class;
  }
};

struct BucketedStep : SeededStep {
  int size = 1;
  Value by;
  std::optional<std::vector<double>> boundaries;
  bool drop_last = false;
  std::vector<std::string> ragged;
  std::vector<double> padding;

  void declare(Parameters& parameters) {
    parameters.required("size", size, "Samples a batch, for one rank.", at_least(1));
    parameters.required("by", by, "A column such as 'tokens_count', or a key for each sample.");
    parameters.optional("boundaries", boundaries, "Each starts a bucket; None makes equal ones.");
    parameters.optional("drop_last", drop_last, "Leave out what each bucket has left over.");
    declare_seed(parameters);
    parameters.optional("ragged", ragged, "Fields to pad to the batch's largest shape.");
    parameters.optional("padding", padding, "What each of them is padded with.");
  }

  void apply(PipelineSpec& spec) const {
    const std::vector<int64_t> samples = distinct_samples(spec, "bucketed");
    fix_batches(size, spec, "bucketed");
    for (size_t i = 0; i < ragged.size(); ++i) {
      FieldSpec& field = spec.schema.fields[spec.schema.require(ragged[i], "bucketed")];
      field.ragged = true;
      if (i < padding.size()) field.padding = padding[i];
    }
    const std::vector<double> keys = Metadata(spec, by, samples, "bucketed").finite_numbers();
    Groups buckets = boundaries ? between_boundaries(samples, keys) : of_equal_size(samples, keys);
    spec.order = bucketed_order(std::move(buckets), size, drop_last, adopt_seed(spec));
    spec.drop_last = drop_last;
    if (spec.order->size() == 0 && !samples.empty()) {
      fail(ErrorKind::argument,
           "bucketed: no bucket fills a batch of {}, so drop_last leaves out all {} samples.", size,
           with_commas(std::ssize(samples)));
    }
  }

  Groups between_boundaries(const std::vector<int64_t>& samples,
                            const std::vector<double>& keys) const {
    const std::vector<double>& limits = *boundaries;
    if (!std::ranges::is_sorted(limits)) {
      fail(ErrorKind::argument, "bucketed: the boundaries must rise; got {}.",
           Argument<std::vector<double>>::dump(limits).to_string());
    }
    std::vector<int64_t> bucket_of(samples.size());
    for (size_t i = 0; i < keys.size(); ++i) {
      bucket_of[i] = std::ranges::upper_bound(limits, keys[i]) - limits.begin();
    }
    return {samples, bucket_of, std::ssize(limits) + 1};
  }

  // Several batches to a bucket, so that a sample meets others from epoch to epoch.
  Groups of_equal_size(const std::vector<int64_t>& samples, const std::vector<double>& keys) const {
    constexpr int64_t kMostBuckets = 64;
    const int64_t count = std::ssize(samples);
    const int64_t bucket_size = size * std::max<int64_t>(2, count / size / kMostBuckets + 1);
    // Equal keys go in a random order, since neighbours in a source are often of one class.
    std::vector<std::pair<double, uint64_t>> ranks(samples.size());
    for (size_t i = 0; i < keys.size(); ++i) ranks[i] = {keys[i], make_key(samples[i])};
    std::vector<size_t> sorted(samples.size());
    std::iota(sorted.begin(), sorted.end(), 0);
    std::ranges::sort(sorted, [&](size_t a, size_t b) { return ranks[a] < ranks[b]; });
    // The last bucket takes in the remainder, or else drop_last would never deliver those samples.
    const int64_t buckets = std::max<int64_t>(count / bucket_size, 1);
    std::vector<int64_t> bucket_of(samples.size());
    for (int64_t i = 0; i < count; ++i)
      bucket_of[sorted[i]] = std::min(i / bucket_size, buckets - 1);
    return {samples, bucket_of, buckets};
  }
};

STOKER_STEP("balanced", BalancedStep);
STOKER_STEP("weighted", WeightedStep);
STOKER_STEP("bucketed", BucketedStep);

}  // namespace
}  // namespace stoker
