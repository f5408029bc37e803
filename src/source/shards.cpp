// tfrecords and tar_shards, which differ only in the format of their files.
#include <algorithm>
#include <cstring>

#include "base/fail.h"
#include "base/hash.h"
#include "base/random.h"
#include "base/text.h"
#include "record/example.h"
#include "record/field_choice.h"
#include "record/field_reader.h"
#include "source/source.h"
#include "storage/cache_folder.h"

namespace stoker {
namespace {

constexpr int64_t kMostClassesByNumber = 1 << 20;

// Remote bytes are dear: every rank fetches these records once more than training needs.
constexpr int64_t kMostExamples = 256;
constexpr int64_t kExampleBytes = 4 << 20;
constexpr int64_t kExampleShareOfData = 256;
constexpr int64_t kFewestExampleBytes = 32 << 10;

struct ShardArguments {
  std::vector<std::string> pattern;
  FieldChoice fields;
  std::optional<std::string> split;
  std::optional<std::vector<int64_t>> counts;
  bool raw = false;
  StorageOptions storage;
  DecodeOptions decode;

  void declare(Parameters& parameters) {
    parameters.required("pattern", pattern, "Files, patterns, or a folder.");
    fields.declare(parameters);
    parameters.optional("split", split, "Of a TensorFlow Datasets folder.");
    parameters.optional("counts", counts, "Records in each shard.", at_least(0));
    parameters.optional("raw", raw, "Gives each record's bytes, unparsed.");
    storage.declare(parameters);
    decode.declare(parameters);
  }
};

void give_counts(ShardList& shards, const std::vector<int64_t>& counts) {
  if (counts.size() != 1 && counts.size() != shards.size()) {
    fail(ErrorKind::argument, "counts has {} numbers, but there are {} shards.", counts.size(),
         shards.size());
  }
  for (size_t i = 0; i < shards.size(); ++i) shards[i].count = counts[counts.size() == 1 ? 0 : i];
}

// The first records that can be read, which show what fields there are.
std::vector<Record> read_examples(const ShardSet& shards) {
  const int64_t sample_bytes = shards.packing().sample_bytes;
  const int64_t bytes = std::clamp(shards.size() * sample_bytes / kExampleShareOfData,
                                   kFewestExampleBytes, kExampleBytes);
  const int64_t count = std::min({bytes / sample_bytes + 1, kMostExamples, shards.size()});
  BufferPool buffers;
  const auto shared = std::make_shared<SharedRead>();
  std::vector<Record> examples;
  std::exception_ptr first_error;
  const auto try_to_read = [&](int64_t index, const Neighbours& neighbours) {
    try {
      RecordCursor cursor;
      shards.read(index, buffers, neighbours, cursor);
      for (const Feature& feature : cursor.record.features) values_of(feature);
      examples.push_back(std::move(cursor.record));
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::decode) throw;
      if (!first_error) first_error = std::current_exception();
    }
  };
  for (int64_t i = 0; i < count; ++i) try_to_read(i, {i, count - 1 - i, shared});
  for (int64_t i = count; examples.empty() && i < shards.size(); i += 1 + i / 8) try_to_read(i, {});
  if (examples.empty()) std::rethrow_exception(first_error);
  return examples;
}

struct ShardScratch {
  RecordCursor cursor;
  FeatureValues values;
};

class ShardSource : public Source {
 public:
  using Arguments = ShardArguments;

  ShardSource(const ShardFormat& format, const Arguments& arguments) {
    arguments.decode.check(format.source);
    const std::vector<std::string>& patterns = arguments.pattern;
    if (patterns.empty() || std::count(patterns.begin(), patterns.end(), "") > 0) {
      fail(ErrorKind::argument, "{}: the pattern is empty.", format.source);
    }
    const auto protocol = [](const auto& p) { return is_url(p) ? p.substr(0, p.find(':')) : ""; };
    for (const std::string& pattern : patterns) {
      if (protocol(pattern) == protocol(patterns.front())) continue;
      fail(ErrorKind::argument, "{}: it is in other storage than {}; join them with stoker.concat.",
           pattern, patterns.front());
    }
    const StoragePointer storage = open_storage(patterns.front(), arguments.storage);
    if (patterns.size() == 1 && !arguments.split) command_line_name_ = patterns.front();
    cache_name_ = storage->absolute(patterns.front()) + arguments.split.value_or("");
    Catalogue catalogue = find_shards(format, *storage, patterns, arguments.split);
    if (arguments.counts) give_counts(catalogue.shards, *arguments.counts);
    shards_.emplace(format, storage, std::move(catalogue.shards), arguments.raw);
    if (size() == 0) fail(ErrorKind::not_found, "{}: there are no records.", patterns.front());

    const std::vector<Record> examples = read_examples(*shards_);
    try {
      add_fields(choose_fields(arguments.fields, format, catalogue, examples), examples, arguments);
      if (!catalogue.packed_fields.empty() && schema_.classes().empty()) {
        schema_.field_for_classes().classes = catalogue.classes;
      }
    } catch (const Error& error) {
      fail(error.kind(), "{}: {}", patterns.front(), error.what());
    }
    Parameters choice;
    FieldChoice fields = arguments.fields;
    fields.declare(choice);
    choice_key_ = hash_text(Value(choice.values()).to_json());
  }

  int64_t size() const override { return shards_->size(); }
  const Schema& schema() const override { return schema_; }
  Access access() const override { return calls_host() ? Access::remote : Access::local; }
  bool calls_host() const override { return shards_->is_remote(); }
  std::optional<Packing> packing() const override { return shards_->packing(); }
  std::string name(int64_t index) const override { return shards_->name(index); }
  std::string locate(int64_t index) const override { return shards_->locate(index); }
  std::string command_line_name() const override { return command_line_name_; }
  std::string cache_name() const override { return cache_name_; }
  uint64_t fingerprint() const override { return shards_->fingerprint(); }

  void read(Sample& sample, const ReadContext& context) const override {
    std::any own;
    std::any& kept = context.scratch != nullptr ? *context.scratch : own;
    auto* scratch = std::any_cast<ShardScratch>(&kept);
    if (scratch == nullptr) scratch = &kept.emplace<ShardScratch>();
    shards_->read(sample.index, context.buffers, context.neighbours, scratch->cursor);
    const Record& record = scratch->cursor.record;
    try {
      for (const FieldReader& reader : readers_) {
        if (reader.is_wanted(context.wanted)) reader.read(record, scratch->values, sample.fields);
      }
    } catch (const Error& error) {
      const Feature* key = record.find(kTarKeyFeature);
      fail(error.kind(), "{}{}: {}", locate(sample.index),
           key != nullptr ? fmt::format(" ({})", as_text(key->bytes)) : "", error.what());
    }
  }

  // The first call reads every record; after that the disk cache has the answer.
  std::optional<Tensor> column(size_t field) const override {
    const auto reader = std::find_if(readers_.begin(), readers_.end(),
                                     [&](const auto& each) { return each.field() == field; });
    if (reader == readers_.end() || !reader->scalar_type()) return std::nullopt;
    const Tensor values = Tensor::allocate(*reader->scalar_type(), {size()});
    const std::string name =
        fmt::format("shards/{:016x}.column-1", make_key(shards_->version(), choice_key_, field));
    const std::span<uint8_t> bytes(values.as<uint8_t>(), values.size_in_bytes());
    if (!load_from_cache(name, bytes)) {
      read_column(field, values);
      store_in_cache(name, bytes);
    }
    return values;
  }

 private:
  void add_fields(std::vector<FieldRequest> requests, std::span<const Record> records,
                  const Arguments& arguments) {
    std::vector<FieldExample> examples;
    for (FieldRequest& request : requests) {
      examples.push_back(readers_.emplace_back(std::move(request), records).example_in(records));
      // Whoever turns the image off wants files as they are stored.
      if (arguments.fields.image == Value(false) &&
          examples.back().content == FieldExample::Content::image_file && !examples.back().kind) {
        examples.back().kind = FieldKind::bytes;
      }
    }
    std::vector<FieldSpec> specs = infer_fields(examples, arguments.fields.kinds, "features");
    for (size_t i = 0; i < specs.size(); ++i) {
      readers_[i].bind(std::move(specs[i]), arguments.decode, schema_);
      name_by_number(readers_[i].request().class_count, schema_.fields[readers_[i].field()]);
    }
  }

  static void name_by_number(int64_t count, FieldSpec& labels) {
    if (!labels.classes.empty() || count > kMostClassesByNumber) return;
    std::vector<std::string> names(static_cast<size_t>(count));
    for (size_t i = 0; i < names.size(); ++i) names[i] = std::to_string(i);
    labels.classes = std::move(names);
  }

  // A bad record counts as 0 here. It is reported, as on_error says, when training reaches it.
  void read_column(size_t field, const Tensor& values) const {
    std::vector<bool> wanted(schema_.fields.size());
    wanted[field] = true;
    BufferPool buffers;
    const size_t width = size_of(values.dtype);
    const auto read_value = [&](int64_t index, const Neighbours& neighbours, std::any& scratch) {
      Sample sample{&schema_, std::vector<Field>(wanted.size()), index};
      try {
        read(sample, {buffers, wanted, neighbours, &scratch});
        std::memcpy(values.data + index * width, sample.fields[field].tensor.data, width);
      } catch (const Error& error) {
        if (error.kind() != ErrorKind::decode) throw;
        std::memset(values.data + index * width, 0, width);
      }
    };
    shards_->visit_all(fmt::format("Reading '{}' from shards", schema_.fields[field].name),
                       read_value);
  }

  std::optional<ShardSet> shards_;
  std::vector<FieldReader> readers_;
  Schema schema_;
  std::string command_line_name_;
  std::string cache_name_;
  uint64_t choice_key_ = 0;
};

struct TfRecords final : ShardSource {
  explicit TfRecords(const Arguments& arguments) : ShardSource(kTfRecordFormat, arguments) {}
};

struct TarShards final : ShardSource {
  explicit TarShards(const Arguments& arguments) : ShardSource(kTarFormat, arguments) {}
};

STOKER_SOURCE("tfrecords", TfRecords);
STOKER_SOURCE("tar_shards", TarShards);

}  // namespace
}  // namespace stoker
