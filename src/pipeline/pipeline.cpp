#include "stoker/pipeline.h"

#include "base/stored_format.h"
#include "pipeline/blueprint.h"

namespace stoker {
namespace {

constexpr StoredFormat kPipelineFormat{"stoker-pipeline", 2};

}  // namespace

Pipeline::Pipeline(std::shared_ptr<const Blueprint> blueprint) : blueprint_(std::move(blueprint)) {}

Pipeline Pipeline::open(const std::string& source, const Dict& arguments) {
  Tagged description{source, arguments};
  std::shared_ptr<const Source> opened = open_source(description);
  return Pipeline(std::make_shared<Blueprint>(
      Blueprint::over(std::move(opened), description.describe("source"))));
}

Pipeline Pipeline::then(const std::string& step, const Dict& arguments) const {
  auto next = std::make_shared<Blueprint>(*blueprint_);
  apply_step({step, arguments}, *next);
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
  List descriptions;
  for (const Op& op : ops) descriptions.push_back(op.description());
  return then("map", {{"ops", descriptions}});
}

Pipeline Pipeline::select(const std::vector<std::string>& fields) const {
  return then("select", {{"fields", List(fields.begin(), fields.end())}});
}

Pipeline Pipeline::batch(int size, bool drop_last) const {
  return then("batch", {{"size", size}, {"drop_last", drop_last}});
}

std::optional<int64_t> Pipeline::size() const { return blueprint_->timetable().batches(); }
const std::vector<std::string>& Pipeline::classes() const {
  return blueprint_->schema.classes().list();
}

Value Pipeline::description() const {
  return kPipelineFormat.stamp(
      {{"source", blueprint_->source_description}, {"steps", blueprint_->step_descriptions}});
}

Pipeline Pipeline::from_description(const Value& description) {
  kPipelineFormat.version_of(description);
  if (description["steps"].list() == nullptr) {
    fail(ErrorKind::state, "the pipeline has no list of 'steps'.");
  }
  const Tagged source = Tagged::parse("source", description["source"]);
  Pipeline pipeline = open(source.name, source.arguments);
  for (const Value& each : *description["steps"].list()) {
    const Tagged step = Tagged::parse("step", each);
    pipeline = pipeline.then(step.name, step.arguments);
  }
  return pipeline;
}

Pipeline image_folder(const std::string& path, Dict options) {
  options.emplace_back("path", path);
  return Pipeline::open("image_folder", options);
}

}  // namespace stoker
