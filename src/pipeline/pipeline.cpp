#include "stoker/pipeline.h"

#include "base/hash.h"
#include "base/lists.h"
#include "base/stored_format.h"
#include "base/text.h"
#include "pipeline/migration.h"
#include "pipeline/pipeline_spec.h"
#include "pipeline/step_order.h"

namespace stoker {
namespace {

constexpr StoredFormat kPipelineFormat{"stoker-pipeline", 2};

Value identify(const Source& source) {
  uint64_t key = make_key(source.fingerprint(), source.annotation_fingerprint());
  for (const std::string& name : source.schema().classes().list())
    key = hash_text(to_nfc(name), key);
  return Dict{{"samples", source.size()}, {"fingerprint", fmt::format("{:016x}", key)}};
}

void check_same_data(const Value& saved, const Source& source) {
  if (saved.is_null()) return;
  const int64_t* count = saved["samples"].integer();
  const bool is_resized = count != nullptr && *count != source.size();
  if (!is_resized && saved["fingerprint"] == identify(source)["fingerprint"]) return;
  const std::string change = is_resized
                                 ? fmt::format("it had {} samples, and now has {}",
                                               with_commas(*count), with_commas(source.size()))
                                 : "its files, labels or classes differ";
  fail(ErrorKind::state,
       "the data has changed since this pipeline was saved: {}.\nThe same steps could now choose "
       "other samples, so that a validation split holds training files. Restore the data, or "
       "apply the steps to it as it is with from_json(..., allow_changed_data=True).",
       change);
}

}  // namespace

Pipeline::Pipeline(std::shared_ptr<const PipelineSpec> spec) : spec_(std::move(spec)) {}

Pipeline Pipeline::open(const std::string& source, const Dict& arguments) {
  Tagged description{source, arguments};
  std::shared_ptr<const Source> opened = open_source(description);
  return Pipeline(std::make_shared<PipelineSpec>(
      PipelineSpec::over(std::move(opened), description.describe("source"))));
}

Pipeline Pipeline::then(const std::string& step, const Dict& arguments) const {
  const Tagged description{step, arguments};
  check_step_order(description, *spec_);
  auto next = std::make_shared<PipelineSpec>(*spec_);
  apply_step(description, *next);
  check_step_result(*spec_, *next);
  return Pipeline(std::move(next));
}

Pipeline Pipeline::shuffle(std::optional<int64_t> seed) const {
  return then("shuffle", {{"seed", seed ? Value(*seed) : Value()}});
}
Pipeline Pipeline::take(int64_t count) const { return then("take", {{"count", count}}); }

Pipeline Pipeline::repeat(std::optional<int64_t> times) const {
  return then("repeat", {{"times", times ? Value(*times) : Value()}});
}

Pipeline Pipeline::shard(int rank, int world) const {
  return then("shard", {{"rank", rank}, {"world", world}});
}

Pipeline Pipeline::map(const std::vector<Op>& ops) const {
  auto descriptions = mapped<Value>(ops, &Op::description);
  return then("map", {{"ops", descriptions}});
}

Pipeline Pipeline::select(const std::vector<std::string>& fields) const {
  return then("select", {{"fields", List(fields.begin(), fields.end())}});
}

Pipeline Pipeline::batch(int size, bool drop_last) const {
  return then("batch", {{"size", size}, {"drop_last", drop_last}});
}

std::optional<int64_t> Pipeline::size() const { return spec_->schedule().batches(); }
const std::vector<std::string>& Pipeline::classes() const { return spec_->schema.classes().list(); }

Value Pipeline::description() const {
  return kPipelineFormat.stamp({{"source", spec_->source_description},
                                {"steps", spec_->step_descriptions},
                                {"data", identify(*spec_->source)}});
}

Pipeline Pipeline::from_description(const Value& description) {
  const int64_t version = kPipelineFormat.version_of(description);
  if (description["steps"].list() == nullptr) {
    fail(ErrorKind::state, "the pipeline has no list of 'steps'.");
  }
  const Tagged source =
      Tagged::parse("source", version == 1 ? source_from_version_1(description["source"])
                                           : description["source"]);
  auto spec = std::make_shared<PipelineSpec>(*open(source.name, source.arguments).spec_);
  check_same_data(description["data"], *spec->source);
  for (const Value& step : *description["steps"].list()) {
    apply_step(Tagged::parse("step", version == 1 ? step_from_version_1(step) : step), *spec);
  }
  return Pipeline(std::move(spec));
}

Pipeline image_folder(const std::string& path, Dict options) {
  options.emplace_back("path", path);
  return Pipeline::open("image_folder", options);
}

}  // namespace stoker
