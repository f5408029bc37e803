#include "pipeline/joined.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <numeric>

#include "base/hash.h"
#include "base/lists.h"

namespace stoker {
namespace {

STOKER_SOURCE("joined", JoinedSource);

}  // namespace

JoinedSource::JoinedSource(const Arguments& arguments)
    : JoinedSource(mapped(arguments.parts, Pipeline::from_description)) {}

JoinedSource::JoinedSource(const std::vector<Pipeline>& pipelines) {
  if (pipelines.empty()) fail(ErrorKind::argument, "there are no pipelines to join.");
  for (const Pipeline& pipeline : pipelines) {
    const PipelineSpec& part = *pipeline.spec();
    if (!part.sample_ops.empty() || !part.batch_ops.empty() || part.batch_size || part.world > 1 ||
        part.sharding == Sharding::automatic || !part.selection.empty()) {
      fail(ErrorKind::argument,
           "pipeline {} cannot be joined: map(), select(), batch() and shard() must come after "
           "concat() or mix().",
           parts_.size());
    }
    if (part.sampler) {
      fail(ErrorKind::argument, "pipeline {} cannot be joined: sampled() must come after concat().",
           parts_.size());
    }
    parts_.push_back({pipeline, size()});
  }
  choose_fields();
  for (size_t field = 0; field < schema_.fields.size(); ++field) merge_classes(field);
}

void JoinedSource::choose_fields() {
  for (const FieldSpec& field : parts_.front().schema().fields) {
    const auto has_it = [&](const Part& part) {
      return part.schema().find(field.name).has_value();
    };
    if (!std::ranges::all_of(parts_, has_it)) continue;
    schema_.fields.push_back(field);
    for (size_t part = 0; part < parts_.size(); ++part) {
      const Schema& schema = parts_[part].schema();
      merge_field(schema.fields[parts_[part].fields.emplace_back(schema.require(field.name, ""))],
                  part);
    }
  }
  for (const Part& part : parts_) {
    for (const FieldSpec& field : part.schema().fields) {
      if (!field.selected || schema_.find(field.name)) continue;
      fail(ErrorKind::argument, "pipeline {} has the field '{}', which not all the others have.",
           &part - parts_.data(), field.name);
    }
  }
}

void JoinedSource::merge_field(const FieldSpec& own, size_t part) {
  FieldSpec& field = schema_.fields.back();
  const auto require_same = [&](bool are_same, const char* property) {
    if (are_same) return;
    fail(ErrorKind::argument, "pipelines 0 and {} cannot be joined: their '{}' differs in {}.",
         part, field.name, property);
  };
  require_same(own.kind == field.kind, "kind");
  require_same(!own.is_raster() || own.decode == field.decode, "how it is decoded");
  require_same(own.ignore == field.ignore, "ignore=; call annotations() after joining");
  require_same(own.mirrored == field.mirrored, "flip_pairs=; call annotations() after joining");
  if (own.origin == KindOrigin::guess) field.origin = KindOrigin::guess;
  if (own.per_object == true || !field.per_object) field.per_object = own.per_object;
  field.ragged |= own.ragged;
  field.type = field.type.common_with(own.type);
}

void JoinedSource::merge_classes(size_t field) {
  auto specs =
      mapped(parts_, [&](const Part& part) { return &part.schema().fields[part.fields[field]]; });
  std::vector<Relabelling> relabellings = Relabelling::merge(specs, schema_.fields[field]);
  for (size_t i = 0; i < parts_.size(); ++i) {
    parts_[i].relabelled.push_back(std::move(relabellings[i]));
    uint64_t& key = parts_[i].key_of_classes;
    key = make_key(key, field);
    for (const std::string& name : specs[i]->classes.list()) key = hash_text(name, key);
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

int JoinedSource::samples_read_together() const {
  int run = 0;
  for (const Part& part : parts_) run = std::gcd(run, part.source().samples_read_together());
  return run;
}

bool JoinedSource::has_ranges(size_t field) const {
  return std::ranges::any_of(
      parts_, [&](const Part& part) { return part.source().has_ranges(part.fields[field]); });
}

FileRange JoinedSource::range_of(int64_t index, size_t field) const {
  const Part& part = part_of(index);
  if (!part.source().has_ranges(part.fields[field])) return {};
  return part.source().range_of(index - part.first, part.fields[field]);
}

bool JoinedSource::any_part(bool (Source::*has)() const) const {
  return std::ranges::any_of(parts_, has, &Part::source);
}

std::optional<ShardLayout> JoinedSource::shard_layout() const {
  ShardLayout joined;
  bool are_all_sharded = true;
  for (const Part& part : parts_) {
    std::optional<ShardLayout> own = part.source().shard_layout();
    are_all_sharded &= own.has_value();
    if (!own) own = ShardLayout{.shard_ends = {part.source().size()}};
    joined.page_bytes = std::max(joined.page_bytes, own->page_bytes);
    joined.sample_bytes = std::max(joined.sample_bytes, own->sample_bytes);
    joined.is_streamed |= own->is_streamed;
    for (const int64_t end : own->shard_ends) joined.shard_ends.push_back(part.first + end);
  }
  // Pages need the block shuffle, whatever they are joined with.
  return are_all_sharded || joined.page_bytes > 0 ? std::optional(joined) : std::nullopt;
}

const JoinedSource::Part& JoinedSource::part_of(int64_t index) const {
  return *std::prev(
      std::ranges::partition_point(parts_, [&](const Part& part) { return part.first <= index; }));
}

class JoinedSource::JoinedReader final : public Reader {
 public:
  JoinedReader(const JoinedSource& source, const ReadContext& context)
      : source_(source), context_(context) {}

  void expect(const ReadSpan& span) override {
    span_ = span;
    for (auto& [part, open] : open_parts_) announce(*part, *open.reader);
  }

  void read(Sample& sample) override {
    const Part& part = source_.part_of(sample.index);
    Sample own{&part.source().schema(),   std::vector<Field>(part.source().schema().fields.size()),
               sample.index - part.first, sample.epoch,
               sample.position,           sample.step};
    reader_of(part).read(own);
    for (size_t i = 0; i < part.fields.size(); ++i) {
      Field& from = own.fields[part.fields[i]];
      Field& field = sample.fields[i];
      const bool is_inline = from.tensor.data == from.scalar.data();
      field = std::move(from);
      if (is_inline) field.tensor.data = field.scalar.data();
      if (!context_.wanted[i] || part.relabelled[i].keeps_labels()) continue;
      naming_errors([&] { return source_.locate(sample.index); },
                    [&] { field.tensor = part.relabelled[i].apply(field.tensor, 0); });
    }
  }

 private:
  struct OpenPart {
    std::vector<bool> wanted;
    std::unique_ptr<Reader> reader;
  };

  void announce(const Part& part, Reader& reader) const {
    reader.expect({span_.indices, span_.fetches, span_.offset + part.first});
  }

  Reader& reader_of(const Part& part) {
    OpenPart& open = open_parts_[&part];
    if (open.reader) return *open.reader;
    open.wanted.resize(part.source().schema().fields.size());
    for (size_t i = 0; i < part.fields.size(); ++i)
      open.wanted[part.fields[i]] = context_.wanted[i];
    open.reader = part.source().reader({context_.buffers, open.wanted, context_.is_for_loader});
    announce(part, *open.reader);
    return *open.reader;
  }

  const JoinedSource& source_;
  ReadContext context_;
  ReadSpan span_;
  std::map<const Part*, OpenPart> open_parts_;
};

std::unique_ptr<Reader> JoinedSource::reader(const ReadContext& context) const {
  return std::make_unique<JoinedReader>(*this, context);
}

std::string JoinedSource::name(int64_t index) const {
  return part_of(index).source().name(index - part_of(index).first);
}

std::string JoinedSource::locate(int64_t index) const {
  return part_of(index).source().locate(index - part_of(index).first);
}

std::optional<uint64_t> JoinedSource::sample_version(int64_t index) const {
  const Part& part = part_of(index);
  const std::optional<uint64_t> version = part.source().sample_version(index - part.first);
  return version ? std::optional(make_key(*version, part.key_of_classes)) : std::nullopt;
}

uint64_t JoinedSource::key_of_parts(uint64_t (Source::*key_of)() const) const {
  uint64_t key = 0;
  for (const Part& part : parts_) key = make_key(key, (part.source().*key_of)());
  return key;
}

std::optional<Tensor> JoinedSource::column(size_t field) const {
  Tensor joined;
  for (const Part& part : parts_) {
    std::optional<Tensor> own = part.source().column(part.fields[field]);
    if (!own) return std::nullopt;
    if (!part.relabelled[field].keeps_labels()) own = part.relabelled[field].apply(*own, 1);
    const Shape shape = own->shape.without_leading().with_leading(size());
    if (joined.data == nullptr) joined = Tensor::allocate(own->dtype, shape);
    if (own->dtype != joined.dtype || shape != joined.shape) return std::nullopt;
    std::memcpy(joined.row(part.first).data, own->data, own->size_in_bytes());
  }
  return joined;
}

Pipeline join_pipelines(const std::vector<Pipeline>& pipelines) {
  auto parts = mapped<Value>(pipelines, &Pipeline::description);
  return Pipeline(std::make_shared<PipelineSpec>(
      PipelineSpec::over(std::make_shared<JoinedSource>(pipelines),
                         Tagged{"joined", {{"parts", parts}}}.describe("source"))));
}

}  // namespace stoker
