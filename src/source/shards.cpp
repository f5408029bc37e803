// tfrecords and tar_shards, which differ only in the format of their files.
#include <algorithm>
#include <cstring>

#include "base/fail.h"
#include "base/hash.h"
#include "base/lists.h"
#include "base/random.h"
#include "base/text.h"
#include "image/program/pixel.h"
#include "record/catalog/field_choice.h"
#include "record/fields/field_reader.h"
#include "record/shard/examples.h"
#include "source/scan.h"
#include "storage/video_names.h"

namespace stoker {
namespace {

constexpr size_t kRecordsInFingerprint = 8;  // Saved pipelines depend on this.
constexpr int64_t kMostClassesByNumber = 1 << 20;

struct ShardArguments {
  std::vector<std::string> pattern;
  FieldChoice fields;
  std::optional<std::string> split;
  std::optional<std::vector<int64_t>> counts;
  bool raw = false;
  bool as_stored = false;  // as in saved pipelines of 0.1.0
  StorageOptions storage;
  DecodeChoices decode;

  void declare(Parameters& parameters) {
    parameters.required("pattern", pattern, "Files, patterns, or a folder.");
    fields.declare(parameters);
    parameters.optional("split", split, "Of a TensorFlow Datasets folder.");
    parameters.optional("counts", counts, "Records in each shard.", at_least(0));
    parameters.optional("raw", raw, "Gives each record's bytes, unparsed.");
    parameters.optional("as_stored", as_stored, "Other images and NPY files stay bytes.");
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

// A field is one number in the first records, but has another shape or type in a later one.
struct UnevenColumn : std::exception {};

class ShardSource : public Source {
 public:
  using Arguments = ShardArguments;

  ShardSource(const ShardFormat& format, const Arguments& arguments) {
    arguments.decode.over({}, format.source);
    const std::vector<std::string>& patterns = arguments.pattern;
    if (patterns.empty() || is_among("", patterns)) {
      fail(ErrorKind::argument, "{}: the pattern is empty.", format.source);
    }
    const auto protocol = [](const auto& p) { return is_url(p) ? p.substr(0, p.find(':')) : ""; };
    for (const std::string& pattern : patterns) {
      if (protocol(pattern) == protocol(patterns.front())) continue;
      fail(ErrorKind::argument, "{}: it is in other storage than {}; join them with stoker.concat.",
           pattern, patterns.front());
    }
    const StoragePointer storage = storage_ = open_storage(patterns.front(), arguments.storage);
    if (patterns.size() == 1 && !arguments.split) command_line_name_ = patterns.front();
    cache_name_ = storage->absolute(patterns.front()) + arguments.split.value_or("");
    Catalog catalog = find_shards(format, *storage, patterns, arguments.split);
    if (arguments.raw) catalog.packed_fields.clear();
    if (arguments.counts) give_counts(catalog.shards, *arguments.counts);
    const std::vector<Record> examples = open_shards(format, storage, catalog, arguments);
    for (size_t i = 0; i < std::min(examples.size(), kRecordsInFingerprint); ++i) {
      // A sum, since protocol buffers are written with their features in any order.
      for (const Feature& feature : examples[i].features) {
        if (format.is_tar() && names_video(feature.key)) continue;  // which may not be read
        key_of_examples_ += hash_text(as_text(feature.bytes), i);
      }
    }
    naming_errors(patterns.front(), [&] {
      add_fields(choose_fields(arguments.fields, format, catalog, examples), examples, arguments);
      if (!catalog.packed_fields.empty() && schema_.classes().empty()) {
        schema_.field_for_classes().classes = catalog.classes;
      }
    });
    choice_key_ = hash_text(Value(arguments_of(arguments.fields)).to_json());
  }

  int64_t size() const override { return shards_->size(); }
  bool calls_host() const override { return shards_->is_remote(); }
  std::optional<ShardLayout> shard_layout() const override { return shards_->shard_layout(); }
  std::string name(int64_t index) const override { return shards_->name(index); }
  std::string locate(int64_t index) const override { return shards_->locate(index); }
  std::string command_line_name() const override { return command_line_name_; }
  std::string cache_name() const override { return cache_name_; }
  uint64_t fingerprint() const override { return shards_->fingerprint(); }

  // Shards that were written again, as by another shuffle, keep their names and counts. Reading
  // them through would be too slow, so the first records and the sizes stand for the content.
  uint64_t annotation_fingerprint() const override {
    uint64_t key = key_of_examples_;
    for (size_t i = 0; i < shards_->shard_layout().shard_ends.size(); ++i) {
      key = make_key(key, shards_->shard(i).file().size);
    }
    return key;
  }

  std::optional<uint64_t> sample_version(int64_t index) const override {
    const auto [shard, record] = shards_->find(index);
    const std::optional<uint64_t> version = shard.version();
    return version ? std::optional(make_key(*version, record, choice_key_)) : std::nullopt;
  }

  bool has_ranges(size_t field) const override {
    const auto reader = std::ranges::find(readers_, field, &FieldReader::field);
    return outlines_ && !shards_->shard(0).index().is_compressed && reader != readers_.end() &&
           std::ranges::all_of(reader->request().keys, names_video);
  }

  FileRange range_of(int64_t index, size_t field) const override {
    const Shard& shard = shards_->find(index).first;
    if (shard.index().is_compressed) return {};
    const std::shared_ptr<const TarOutline> outline = outlines_->of(index);
    for (const auto& key :
         std::ranges::find(readers_, field, &FieldReader::field)->request().keys) {
      for (const auto& [feature, content] : outline->videos) {
        if (feature == key)
          return {storage_, shard.file(), content.begin, content.end - content.begin};
      }
    }
    return {};
  }

  std::unique_ptr<Reader> reader(const ReadContext& context) const override {
    return std::make_unique<ShardReader>(*this, context);
  }

  // The first call reads every record; after that the disk cache has the answer.
  std::optional<Tensor> column(size_t field) const override {
    const auto reader = std::ranges::find(readers_, field, &FieldReader::field);
    if (reader == readers_.end() || !reader->scalar_type()) return std::nullopt;
    const Tensor values = Tensor::allocate(*reader->scalar_type(), {size()});
    try {
      return shards_->cached_column(make_key(choice_key_, field), values,
                                    [&] { read_column(field, values); });
    } catch (const UnevenColumn&) {
      return std::nullopt;
    }
  }

 private:
  class ShardReader final : public Reader {
   public:
    ShardReader(const ShardSource& source, const ReadContext& context)
        : source_(source), wanted_(context.wanted), records_(*source.shards_, context.buffers) {
      const auto wants_video = [&](const FieldReader& reader) {
        const auto may_be_video = [](const auto& key) {
          return names_video(key) || key.ends_with('*');
        };
        return reader.is_wanted(wanted_) &&
               std::ranges::any_of(reader.request().keys, may_be_video);
      };
      skips_videos_ = source.outlines_ && std::ranges::none_of(source.readers_, wants_video);
    }

    void expect(const ReadSpan& span) override { records_.expect(span); }

    void read(Sample& sample) override {
      const auto outline = skips_videos_ ? source_.outlines_->of(sample.index) : nullptr;
      const Record& record = outline ? outline->record : records_.read(sample.index);
      try {
        for (const FieldReader& reader : source_.readers_) {
          if (!reader.is_wanted(wanted_)) continue;
          reader.read(record, values_, sample.fields);
          if (source_.schema_.fields[reader.field()].kind != FieldKind::image) continue;
          const Tensor& pixels = sample.fields[reader.field()].tensor;
          if (has_planar_shape(pixels.shape) && is_pixel_type(pixels.dtype)) {
            sample.set_planes(reader.field(), Tensor(pixels));
          }
        }
      } catch (const Error& error) {
        const Feature* key = record.find(kTarKeyFeature);
        fail(error.kind(), "{}{}: {}", source_.locate(sample.index),
             key != nullptr ? fmt::format(" ({})", as_text(key->bytes)) : "", error.what());
      }
    }

   private:
    const ShardSource& source_;
    const std::vector<bool>& wanted_;
    RecordReader records_;
    FeatureValues values_;
    bool skips_videos_ = false;
  };

  // Returns the records from which the fields are inferred.
  std::vector<Record> open_shards(const ShardFormat& format, const StoragePointer& storage,
                                  const Catalog& catalog, const Arguments& arguments) {
    shards_.emplace(format, storage, catalog.shards, arguments.raw);
    if (size() == 0)
      fail(ErrorKind::not_found, "{}: there are no records.", arguments.pattern.front());
    if (!format.is_tar()) return read_examples(*shards_);
    if (!catalog.packed_fields.empty()) return read_tar_examples(TarKeys::first_dot);
    // With the wrong keys, cat.0.jpg, cat.1.jpg and so on form one huge sample. So records are
    // read only after the keys are chosen, unless there is no other way to learn their names.
    const bool is_streamed = shards_->shard_layout().is_streamed;
    std::vector<Record> examples = is_streamed ? read_examples(*shards_) : std::vector<Record>();
    const TarKeys keys =
        choose_tar_keys(example_paths(*shards_, examples), arguments.fields.tar_features());
    if (keys != TarKeys::first_dot) {
      examples.clear();
      shards_.emplace(tar_format_with(keys), storage, catalog.shards, arguments.raw);
    }
    return examples.empty() ? read_tar_examples(keys) : std::move(examples);
  }

  std::vector<Record> read_tar_examples(TarKeys keys) {
    if (!outlines_.emplace(*shards_, keys).are_worth_using()) outlines_.reset();
    return read_examples(*shards_, outlines_ ? &*outlines_ : nullptr);
  }

  void add_fields(std::vector<FieldRequest> requests, std::span<const Record> records,
                  const Arguments& arguments) {
    std::vector<FieldExample> examples;
    for (FieldRequest& request : requests) {
      const bool is_untyped_npy =
          !request.kind && !request.dtype && request.keys.front().ends_with("npy");
      if (arguments.as_stored && is_untyped_npy) request.kind = FieldKind::bytes;
      examples.push_back(readers_.emplace_back(std::move(request), records).example_in(records));
      // Whoever turns the image off wants files as they are stored.
      if ((arguments.fields.image == Value(false) || arguments.as_stored) &&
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
    ScanOptions options{fmt::format("Reading '{}' from shards", schema_.fields[field].name),
                        std::vector<bool>(schema_.fields.size()), kScanningThreads};
    options.wanted[field] = true;
    const size_t width = size_of(values.dtype);
    scan(*this, indices_between(0, size()), options, [&](ScanPart& part) {
      while (part.next()) {
        try {
          const Tensor& value = part.read().fields[field].tensor;
          if (value.dtype != values.dtype || value.shape.rank() > 0) throw UnevenColumn();
          std::memcpy(values.data + part.row() * width, value.data, width);
        } catch (const Error& error) {
          if (error.kind() != ErrorKind::decode) throw;
          std::memset(values.data + part.row() * width, 0, width);
        }
      }
    });
  }

  StoragePointer storage_;
  std::optional<ShardSet> shards_;
  std::optional<TarOutlines> outlines_;  // if the samples have videos
  std::vector<FieldReader> readers_;
  std::string command_line_name_;
  std::string cache_name_;
  uint64_t choice_key_ = 0;
  uint64_t key_of_examples_ = 0;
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
