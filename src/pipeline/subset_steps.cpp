// The steps that keep some of the samples, the same ones in every epoch.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/system/thread_context.h"
#include "base/text.h"
#include "order/split.h"
#include "pipeline/metadata.h"

namespace stoker {
namespace {

// An earlier shuffle is applied again, to the samples that stay.
void keep_only(std::vector<int64_t> samples, PipelineSpec& spec) {
  std::optional<Tagged> shuffle;
  for (const Value& step : spec.step_descriptions) {
    if (step["step"] == Value("shuffle")) shuffle = Tagged::parse("step", step);
  }
  if (!shuffle) {
    // A source that joins other pipelines may have brought an order with it.
    const std::vector<int64_t> before = members_of(*spec.order);
    if (!std::ranges::is_sorted(before)) shuffle = {"shuffle", {{"seed", spec.seed}}};
  }
  spec.order = listed_order(std::move(samples));
  if (!shuffle) return;
  PipelineSpec reshuffled = spec;
  apply_step(*shuffle, reshuffled);
  spec.order = reshuffled.order;
}

struct FilterStep {
  Value keep;

  void declare(Parameters& parameters) {
    parameters.required("keep", keep, "A flag for each sample, or a field of them.");
  }

  void apply(PipelineSpec& spec) const {
    const std::vector<int64_t> samples = distinct_samples(spec, "filter");
    const std::vector<double> flags = Metadata(spec, keep, samples, "filter").finite_numbers();
    std::vector<int64_t> kept;
    for (size_t i = 0; i < samples.size(); ++i) {
      if (flags[i] != 0) kept.push_back(samples[i]);
    }
    keep_only(std::move(kept), spec);
  }
};

struct SplitStep {
  std::vector<double> sizes;
  int part = 0;
  int64_t seed = 0;
  Value stratify;
  Value group;

  void declare(Parameters& parameters) {
    parameters.required("sizes", sizes, "Of the parts: shares of 1, or counts.", at_least(0));
    parameters.required("part", part, "The one that this pipeline keeps.", at_least(0));
    parameters.optional("seed", seed, "Chooses the parts.");
    parameters.optional("stratify", stratify, "Classes that each part gets its share of.");
    parameters.optional("group", group, "Samples with the same value stay in one part.");
  }

  void apply(PipelineSpec& spec) const {
    if (part >= std::ssize(sizes)) {
      fail(ErrorKind::argument, "split: there is no part {} among {}.", part, sizes.size());
    }
    const std::vector<int64_t> samples = distinct_samples(spec, "split");
    const std::vector<int64_t> counts = counts_of(std::ssize(samples));
    std::vector<int64_t> unit_of(samples.size());
    std::iota(unit_of.begin(), unit_of.end(), 0);
    if (!group.is_null()) unit_of = Metadata(spec, group, samples, "split").categories().numbers;
    check_interrupt();
    const std::vector<SplitUnit> units = units_of(spec, samples, unit_of);
    const auto parts = std::ranges::count_if(sizes, [](double s) { return s > 0; });
    if (std::ssize(units) < parts) {
      fail(ErrorKind::argument, "split: {} {} cannot fill {} parts.", units.size(),
           group.is_null() ? "samples" : "groups", parts);
    }
    check_interrupt();
    const std::vector<size_t> part_of = split_units(units, counts, seed);
    std::vector<int64_t> kept;
    for (size_t i = 0; i < samples.size(); ++i) {
      check_interrupt_at(i);
      if (part_of[unit_of[i]] == static_cast<size_t>(part)) kept.push_back(samples[i]);
    }
    keep_only(std::move(kept), spec);
  }

  std::vector<int64_t> counts_of(int64_t samples) const {
    const double sum = std::accumulate(sizes.begin(), sizes.end(), 0.0);
    if (sum == 0 || (std::abs(sum - 1) > 1e-6 && sum != static_cast<double>(samples))) {
      fail(ErrorKind::argument,
           "split: the sizes add up to {:.10g}; expected 1, or the {} samples.", sum,
           with_commas(samples));
    }
    std::vector<int64_t> counts;
    double reached = 0;
    int64_t given = 0;
    for (const double size : sizes) {
      reached += size;
      const int64_t end = std::llround(reached / sum * static_cast<double>(samples));
      counts.push_back(std::max<int64_t>(end - given, size > 0 ? 1 : 0));
      given = end;
    }
    return counts;
  }

  // A group of several classes counts for the one that most of its samples have, if there is one.
  std::vector<SplitUnit> units_of(const PipelineSpec& spec, const std::vector<int64_t>& samples,
                                  const std::vector<int64_t>& unit_of) const {
    if (samples.empty()) return {};
    std::vector<SplitUnit> units(*std::ranges::max_element(unit_of) + 1);
    for (const int64_t unit : unit_of) ++units[unit].size;
    if (stratify.is_null()) return units;
    const Categories strata = Metadata(spec, stratify, samples, "split").categories();
    std::vector<int64_t> lead(units.size());
    for (size_t i = 0; i < samples.size(); ++i) {
      const int64_t unit = unit_of[i];
      if (lead[unit] == 0) units[unit].stratum = strata.numbers[i];
      lead[unit] += units[unit].stratum == strata.numbers[i] ? 1 : -1;
    }
    return units;
  }
};

// Every sample once, in order and on one rank, after the sample ops: for measuring them.
struct SurveyStep {
  void declare(Parameters& /*parameters*/) {}

  void apply(PipelineSpec& spec) const {
    try {
      spec.order = listed_order(distinct_samples(spec, "survey"));
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::argument) throw;
      fail(ErrorKind::argument,
           "this reads each sample once, but the pipeline repeats or draws its samples. Give it as "
           "it was before repeat(), balanced(), weighted(), bucketed(), mix() or a take() of "
           "batches.");
    }
    spec.batch_ops.clear();
    spec.batch_size.reset();
    spec.pass = kEndless;
    spec.drop_last = spec.pad_last = false;
    spec.is_shuffled = false;
    spec.sharding = Sharding::fixed;
    spec.place(0, 1);
  }
};

STOKER_STEP("filter", FilterStep);
STOKER_STEP("split", SplitStep);
STOKER_STEP("survey", SurveyStep);

}  // namespace
}  // namespace stoker
