#include "pipeline/joined.h"

#include <algorithm>
#include <cstring>
#include <map>

#include "base/elements.h"

namespace stoker {
namespace {

bool decode_alike(DecodeOptions first, DecodeOptions second) {
  const auto values_of = [](DecodeOptions& options) {
    Parameters parameters;
    options.declare(parameters);
    return Value(parameters.values());
  };
  return values_of(first) == values_of(second);
}

std::vector<Pipeline> open_all(const std::vector<Value>& descriptions) {
  std::vector<Pipeline> pipelines;
  pipelines.reserve(descriptions.size());
  for (const Value& each : descriptions) pipelines.push_back(Pipeline::from_description(each));
  return pipelines;
}

STOKER_SOURCE("joined", JoinedSource);

}  // namespace

JoinedSource::JoinedSource(const Arguments& arguments) : JoinedSource(open_all(arguments.parts)) {}

JoinedSource::JoinedSource(const std::vector<Pipeline>& pipelines) {
  if (pipelines.empty()) fail(ErrorKind::argument, "there are no pipelines to join.");
  for (const Pipeline& pipeline : pipelines) {
    const Blueprint& part = *pipeline.blueprint();
    if (!part.sample_ops.empty() || !part.batch_ops.empty() || part.batch_size || part.world > 1 ||
        !part.selection.empty()) {
      fail(ErrorKind::argument,
           "pipeline {} cannot be joined: map(), select(), batch() and shard() must come after "
           "concat() or mix().",
           parts_.size());
    }
    parts_.push_back({pipeline, size()});
  }
  choose_fields();
  merge_classes();
}

void JoinedSource::choose_fields() {
  for (const FieldSpec& field : parts_.front().source().schema().fields) {
    const auto has_it = [&](const Part& part) {
      return part.source().schema().find(field.name).has_value();
    };
    if (!std::all_of(parts_.begin(), parts_.end(), has_it)) continue;
    schema_.fields.push_back(field);
    for (Part& part : parts_) {
      const Schema& schema = part.source().schema();
      const FieldSpec& own =
          schema.fields[part.fields.emplace_back(schema.require(field.name, ""))];
      schema_.fields.back().ragged |= own.ragged;
      if (own.kind == field.kind && decode_alike(own.decode, field.decode)) continue;
      fail(ErrorKind::argument, "pipelines 0 and {} cannot be joined: their '{}' differs in {}.",
           &part - parts_.data(), field.name,
           own.kind == field.kind ? "how it is decoded" : "kind");
    }
  }
  for (const Part& part : parts_) {
    for (const FieldSpec& field : part.source().schema().fields) {
      if (!field.selected || schema_.find(field.name)) continue;
      fail(ErrorKind::argument, "pipeline {} has the field '{}', which not all the others have.",
           &part - parts_.data(), field.name);
    }
  }
}

void JoinedSource::merge_classes() {
  std::map<std::string, int64_t> label_of;
  for (Part& part : parts_) {
    for (const std::string& name : part.source().schema().classes) {
      const auto found = label_of.try_emplace(name, std::ssize(schema_.classes));
      if (found.second) schema_.classes.push_back(name);
      part.labels.push_back(found.first->second);
    }
    const bool are_the_same = std::is_sorted(part.labels.begin(), part.labels.end()) &&
                              !part.labels.empty() &&
                              part.labels.back() + 1 == std::ssize(part.labels);
    if (are_the_same) part.labels.clear();
  }
}

int64_t JoinedSource::size() const {
  return parts_.empty() ? 0 : parts_.back().first + parts_.back().source().size();
}

Access JoinedSource::access() const {
  Access slowest = Access::memory;
  for (const Part& part : parts_) slowest = std::max(slowest, part.source().access());
  return slowest;
}

bool JoinedSource::calls_host() const {
  return std::any_of(parts_.begin(), parts_.end(),
                     [](const Part& part) { return part.source().calls_host(); });
}

std::optional<Packing> JoinedSource::packing() const {
  Packing joined;
  for (const Part& part : parts_) {
    const std::optional<Packing> own = part.source().packing();
    if (!own) return std::nullopt;
    joined.sample_bytes = std::max(joined.sample_bytes, own->sample_bytes);
    joined.is_streamed |= own->is_streamed;
    for (const int64_t end : own->shard_ends) joined.shard_ends.push_back(part.first + end);
  }
  return joined;
}

const JoinedSource::Part& JoinedSource::part_of(int64_t index) const {
  return *std::prev(std::partition_point(parts_.begin(), parts_.end(),
                                         [&](const Part& part) { return part.first <= index; }));
}

int64_t JoinedSource::relabelled(const Part& part, const Tensor& labels, int64_t position) const {
  const Value label = element_at(labels, position);
  if (label.integer() == nullptr || *label.integer() < 0 ||
      *label.integer() >= std::ssize(part.labels)) {
    fail(ErrorKind::argument, "pipeline {} has the label {}, which is none of its {} classes.",
         &part - parts_.data(), label.to_string(), part.labels.size());
  }
  return part.labels[*label.integer()];
}

void JoinedSource::read(Sample& sample, const ReadContext& context) const {
  const Part& part = part_of(sample.index);
  const Source& source = part.source();
  std::vector<bool> wanted(source.schema().fields.size());
  for (size_t i = 0; i < part.fields.size(); ++i) wanted[part.fields[i]] = context.wanted[i];
  Sample own{&source.schema(),          std::vector<Field>(wanted.size()),
             sample.index - part.first, sample.epoch,
             sample.position,           sample.step};
  const Neighbours& near = context.neighbours;
  source.read(own, {context.buffers,
                    wanted,
                    {std::min(near.before, own.index),
                     std::min(near.after, source.size() - 1 - own.index), near.shared},
                    context.scratch});
  for (size_t i = 0; i < part.fields.size(); ++i) {
    Field& from = own.fields[part.fields[i]];
    Field& field = sample.fields[i];
    const bool is_inline = from.tensor.data == from.scalar.data();
    field = std::move(from);
    if (is_inline) field.tensor.data = field.scalar.data();
    if (part.labels.empty() || schema_.fields[i].name != "label" || !context.wanted[i]) continue;
    if (field.tensor.shape.rank() != 0) {
      fail(ErrorKind::argument, "{}: only single labels can be matched to other classes by name.",
           locate(sample.index));
    }
    field.set_integer(relabelled(part, field.tensor, 0));
  }
}

std::string JoinedSource::name(int64_t index) const {
  return part_of(index).source().name(index - part_of(index).first);
}

std::string JoinedSource::locate(int64_t index) const {
  return part_of(index).source().locate(index - part_of(index).first);
}

uint64_t JoinedSource::fingerprint() const {
  uint64_t key = 0;
  for (const Part& part : parts_) key = make_key(key, part.source().fingerprint());
  return key;
}

std::optional<Tensor> JoinedSource::column(size_t field) const {
  Tensor joined;
  for (const Part& part : parts_) {
    const std::optional<Tensor> own = part.source().column(part.fields[field]);
    if (!own) return std::nullopt;
    const Shape shape = own->shape.without_leading().with_leading(size());
    if (joined.data == nullptr) joined = Tensor::allocate(own->dtype, shape);
    const bool relabels = !part.labels.empty() && schema_.fields[field].name == "label";
    const bool is_plain = own->dtype == DType::int64 && shape.rank() == 1;
    if (own->dtype != joined.dtype || shape != joined.shape || (relabels && !is_plain)) {
      return std::nullopt;
    }
    const Tensor rows = joined.row(part.first);
    std::memcpy(rows.data, own->data, own->size_in_bytes());
    for (int64_t i = 0; relabels && i < own->shape[0]; ++i) {
      rows.as<int64_t>()[i] = relabelled(part, *own, i);
    }
  }
  return joined;
}

Pipeline join_pipelines(const std::vector<Pipeline>& pipelines) {
  List parts;
  for (const Pipeline& pipeline : pipelines) parts.push_back(pipeline.description());
  return Pipeline(std::make_shared<Blueprint>(
      Blueprint::over(std::make_shared<JoinedSource>(pipelines),
                      Tagged{"joined", {{"parts", parts}}}.describe("source"))));
}

}  // namespace stoker
