// A Hugging Face data set: the columns that column_store.h reads, as fields.
#include <algorithm>

#include "base/fail.h"
#include "base/hash.h"
#include "base/params/argument.h"
#include "base/random.h"
#include "base/system/parallel.h"
#include "base/system/thread_context.h"
#include "image/program/pixel.h"
#include "sample/inference.h"
#include "source/hugging_face/box_evidence.h"
#include "source/hugging_face/column_store.h"
#include "source/source.h"

namespace stoker {
namespace {

constexpr int64_t kRowsTriedForExample = 16;
constexpr int64_t kRowsSearchedForBoxes = 10'000;
constexpr int64_t kMostImagesAsEvidence = 512;
constexpr int64_t kBoxesThatConvince = 200;
constexpr int kColumnThreads = 16;  // They mostly wait for storage.

bool is_about_sample(const Error& error) {
  return is_among(error.kind(),
                  std::array{ErrorKind::decode, ErrorKind::read, ErrorKind::not_found});
}

std::optional<size_t> number_if_given(const Value& number) {
  return number.integer() != nullptr ? std::optional<size_t>(*number.integer()) : std::nullopt;
}

class HuggingFace final : public SimpleSource {
 public:
  struct Arguments {
    Value path;
    std::optional<std::string> split;
    std::optional<std::string> config;
    Value image;
    Value label;
    Value video;
    Value boxes;
    std::optional<BoxFormat> box_format;
    std::vector<std::string> columns;
    std::optional<std::vector<std::string>> classes;
    std::optional<std::string> encoding;
    KindChoices kinds;
    StorageOptions storage;
    DecodeOptions decode;

    void declare(Parameters& parameters) {
      parameters.required("path", path, "A folder, files or patterns; or a data set in memory.");
      parameters.optional("split", split, "By default 'train', or the only one.");
      parameters.optional("config", config, "The subset, where there are several.");
      parameters.optional("image", image, "The columns of images, or False for none.");
      parameters.optional("label", label, "The column of labels, or False for none.");
      parameters.optional("video", video, "The column of videos, or True for the evident one.");
      parameters.optional("boxes", boxes, "The column of boxes, or False for none.");
      parameters.optional("box_format", box_format, "What a stored box's numbers mean.");
      parameters.optional("columns", columns, "More fields for the default batch.");
      parameters.optional("classes", classes, "What the labels stand for.");
      parameters.optional("encoding", encoding, "That of a metadata file.");
      kinds.declare(parameters);
      storage.declare(parameters);
      decode.declare(parameters);
    }
  };

  explicit HuggingFace(Arguments arguments) {
    const Value first = arguments.path.list() != nullptr && !arguments.path.list()->empty()
                            ? arguments.path.list()->front()
                            : arguments.path;
    const std::string address = first.text() != nullptr ? *first.text() : "";
    const StoragePointer storage = open_storage(address, arguments.storage);
    storage_options_ = arguments.storage;
    if (storage->is_remote()) remote_ = storage;
    const Value plan = plan_data_set(arguments_of(arguments), storage);
    store_.emplace(plan, storage);
    take_plan(plan);
    if (arguments.path.text() != nullptr && !arguments.split && !arguments.config) {
      command_line_name_ = address;
    }
    cache_name_ = address.empty() ? std::to_string(fingerprint_)
                                  : storage->absolute(address) + arguments.config.value_or("") +
                                        arguments.split.value_or("");
    add_fields(*plan["fields"].list(), arguments);
    for (size_t field = 0; field < fields_.size(); ++field) {
      if (schema_.fields[field].selected) {
        layout_.page_bytes += store_->plan_pages(fields_[field].column);
      }
    }
    if (boxes_) box_format_ = arguments.box_format ? *arguments.box_format : find_box_format();
  }

  int64_t size() const override { return rows_ ? rows_->shape[0] : store_->part_ends().back(); }
  Access access() const override { return is_remote_ ? Access::remote : Access::local; }
  bool calls_host() const override { return true; }
  bool calls_user_code() const override { return false; }
  std::string command_line_name() const override { return command_line_name_; }
  std::string cache_name() const override { return cache_name_; }
  uint64_t fingerprint() const override { return fingerprint_; }
  uint64_t annotation_fingerprint() const override { return annotation_fingerprint_; }

  // Images in files of their own may change without the table.
  std::optional<uint64_t> sample_version(int64_t index) const override {
    const auto may_be_apart = [&](const FieldSource& field) {
      const std::optional<std::string> path = stored_path(field, index);
      return path && (is_url(*path) || local_->look_up({*path}).front());
    };
    return is_named_by_path_ || std::ranges::any_of(fields_, may_be_apart) ? std::nullopt
                                                                           : version_;
  }

  std::optional<ShardLayout> shard_layout() const override {
    return is_sharded_ || layout_.page_bytes > 0 ? std::optional(layout_) : std::nullopt;
  }

  std::string name(int64_t index) const override {
    if (const std::optional<std::string> path = image_path(index)) return printable_address(*path);
    const auto [file, row] = place_of(index);
    return fmt::format("{}#{}", file, row);
  }

  std::string locate(int64_t index) const override {
    const bool is_video = schema_.fields[named_].kind == FieldKind::bytes;
    const auto path = is_video ? stored_path(fields_[named_], index) : image_path(index);
    return place_in_words(index) + (path ? fmt::format(" ({})", printable_address(*path)) : "");
  }

  bool has_ranges(size_t field) const override {
    return (is_named_by_path_ && field == named_) || store_->has_ranges(fields_[field].column);
  }

  FileRange range_of(int64_t index, size_t field) const override {
    const FieldSource& own = fields_[field];
    FileRange range = store_->range_of(own.column, row_of(index));
    if (range.storage || !is_named_by_path_) return range;
    // A row that has its bytes may still have the name that its file once had.
    if (store_->read(own.column, row_of(index), own_buffers_)) return {};
    const std::optional<std::string> path = stored_path(own, index);
    return path ? FileRange::of_whole(storage_for(*path), *path) : FileRange();
  }

  void read(Sample& sample, const ReadContext& context) const override {
    const bool wants_boxes = boxes_ && context.wanted[*boxes_];
    const bool needs_size = wants_boxes && is_relative(box_format_);
    for (size_t field = 0; field < fields_.size(); ++field) {
      if (!context.wanted[field] && !(needs_size && field == image_)) continue;
      try {
        read_field(sample, field, context.buffers);
      } catch (const Error& error) {
        if (!is_about_sample(error)) throw;
        const std::string_view cause = error.what();
        fail(error.kind(), "{}, column '{}': {}{}", place_in_words(sample.index),
             fields_[field].title, cause, cause.ends_with('.') ? "" : ".");
      }
    }
    if (!wants_boxes) return;
    naming_errors([&] { return locate(sample.index); },
                  [&] {
                    check_labels_of_boxes(sample, context);
                    convert_boxes(sample);
                  });
  }

  // The first call decodes the column; after that the disk cache has the answer.
  std::optional<Tensor> column(size_t field) const override {
    const FieldSpec& spec = schema_.fields[field];
    if (spec.is_string() || spec.is_raster() || spec.type.shape != Shape()) return std::nullopt;
    const Tensor values = Tensor::allocate(*spec.type.dtype, {size()});
    const DiskCache cache(version_ ? cache_folder() : "");
    const CacheKey key{CacheKind::shard_column, hash_text(cache_name_, fields_[field].key),
                       version_.value_or(0)};
    const std::optional<Tensor> stored = cache.load(key);
    if (stored && stored->size_in_bytes() == values.size_in_bytes()) {
      std::copy_n(stored->data, values.size_in_bytes(), values.data);
      return values;
    }
    read_column(field, values);
    cache.store(key, values.bytes());
    return values;
  }

 private:
  struct FieldSource {
    std::string title;  // the column's name in the data set
    size_t column = 0;
    std::optional<size_t> paths;  // of the images whose bytes are null
    bool holds_numbers = false;
    bool is_text = false;
    uint64_t key = 0;
  };

  void take_plan(const Value& plan) {
    host_ = *plan["host"].handle();
    if (const Tensor* rows = plan["rows"].tensor()) rows_ = *rows;
    for (const Value& title : *plan["titles"].list()) {
      file_titles_.push_back(printable_address(*title.text()));
    }
    file_ends_ = integers_in(plan["file_ends"]);
    layout_.shard_ends = rows_ ? std::vector{size()} : file_ends_;
    layout_.sample_bytes = *plan["sample_bytes"].integer();
    is_remote_ = *plan["is_remote"].flag();
    is_sharded_ = *plan["is_sharded"].flag();
    is_named_by_path_ = *plan["is_named_by_path"].flag();
    named_ = *plan["named_field"].integer();
    fingerprint_ = hash_text(*plan["identity"].text());
    annotation_fingerprint_ = hash_text(*plan["content"].text());
    if (const std::string* version = plan["version"].text()) version_ = hash_text(*version);
  }

  int64_t row_of(int64_t index) const { return rows_ ? rows_->as<int64_t>()[index] : index; }

  std::pair<std::string_view, int64_t> place_of(int64_t index) const {
    if (rows_) return {file_titles_.front(), index};
    const auto file = std::ranges::upper_bound(file_ends_, index) - file_ends_.begin();
    return {file_titles_[file], index - (file > 0 ? file_ends_[file - 1] : 0)};
  }

  std::string place_in_words(int64_t index) const {
    const auto [file, row] = place_of(index);
    return fmt::format("{}, row {}", file, with_commas(row));
  }

  std::optional<std::string> image_path(int64_t index) const {
    const FieldSpec& spec = schema_.fields[named_];
    const bool is_file = spec.kind == FieldKind::image || spec.kind == FieldKind::bytes;
    return is_named_by_path_ && is_file ? stored_path(fields_[named_], index) : std::nullopt;
  }

  // The options are for the data set's own storage, or else for that of the first address.
  StoragePointer storage_for(const std::string& path) const {
    if (!is_url(path)) return local_;
    const auto lock = lock_interruptibly(connecting_);
    if (!remote_) remote_ = open_storage(path, storage_options_);
    return remote_;
  }

  std::optional<std::string> stored_path(const FieldSource& field, int64_t index) const {
    if (!field.paths) return std::nullopt;
    try {
      const auto path = store_->read(*field.paths, row_of(index), own_buffers_);
      if (path && path->size_in_bytes() > 0) return std::string(path->text());
    } catch (const Error& error) {
      if (!is_about_sample(error)) throw;
    }
    return std::nullopt;
  }

  Tensor read_value(const FieldSource& field, int64_t index, BufferPool& buffers) const {
    if (std::optional<Tensor> value = store_->read(field.column, row_of(index), buffers)) {
      return *std::move(value);
    }
    if (field.is_text) return Tensor::allocate(DType::uint8, {0});
    const std::optional<Tensor> path =
        field.paths ? store_->read(*field.paths, row_of(index), buffers) : std::nullopt;
    if (!path || path->size_in_bytes() == 0) fail(ErrorKind::decode, "there is no value");
    const std::string name(path->text());
    return is_url(name) ? *host_->call({"read", name}).tensor() : local_->read(name, &buffers);
  }

  void read_field(Sample& sample, size_t field, BufferPool& buffers) const {
    const FieldSpec& spec = schema_.fields[field];
    Tensor value = read_value(fields_[field], sample.index, buffers);
    if (spec.is_raster() && !fields_[field].holds_numbers) {
      sample.fields[field].add_file(std::move(value));
    } else if (spec.kind == FieldKind::image && has_planar_shape(value.shape) &&
               is_pixel_type(value.dtype)) {
      sample.set_planes(field, value);
    } else {
      sample.fields[field].tensor = std::move(value);
    }
  }

  // A bad row counts as 0 here. It is reported, as on_error says, when training reaches it.
  void read_column(size_t field, const Tensor& values) const {
    const std::vector<int64_t> ends = rows_ ? std::vector{size()} : store_->part_ends();
    const size_t width = size_of(values.dtype);
    const auto read_part = [&](int64_t part) {
      for (int64_t i = part > 0 ? ends[part - 1] : 0; i < ends[part]; ++i) {
        check_interrupt_at(i);
        try {
          const Tensor value = read_value(fields_[field], i, own_buffers_);
          std::memcpy(values.data + i * width, value.data, width);
        } catch (const Error& error) {
          if (error.kind() != ErrorKind::decode) throw;
          std::memset(values.data + i * width, 0, width);
        }
      }
    };
    const std::string task = fmt::format("Reading '{}'", fields_[field].title);
    parallel_for(std::ssize(ends), kColumnThreads, read_part,
                 [&](int64_t done) { report_progress(task, done, std::ssize(ends)); });
  }

  // With several columns of images, their first files show which ones are masks.
  void look_at_first_file(const FieldSource& field, FieldExample& example) const {
    for (int64_t i = 0; i < std::min(size(), kRowsTriedForExample); ++i) {
      try {
        const ImageInfo info = probe(read_value(field, i, own_buffers_).bytes());
        example.type.shape = {info.size.height, info.size.width, info.stored.channels};
        example.is_lossy = info.is_lossy;
        return;
      } catch (const Error& error) {
        if (!is_about_sample(error)) throw;
      }
    }
  }

  void add_fields(const List& described, const Arguments& arguments) {
    std::vector<FieldExample> examples;
    const auto is_image = [](const Value& field) { return field["content"] == Value("image"); };
    for (const Value& field : described) {
      FieldExample& example = examples.emplace_back(FieldExample{.name = *field["name"].text()});
      Argument<FieldExample::Content>::parse(field["content"], example.content);
      Argument<std::optional<FieldKind>>::parse(field["kind"], example.kind);
      fields_.push_back({.title = *field["title"].text(),
                         .column = static_cast<size_t>(*field["column"].integer()),
                         .paths = number_if_given(field["paths"]),
                         .holds_numbers = example.content == FieldExample::Content::numbers,
                         .is_text = example.content == FieldExample::Content::text,
                         .key = hash_text(field.to_json())});
      if (fields_.back().holds_numbers) {
        Argument<std::optional<DType>>::parse(field["dtype"], example.type.dtype);
        const Shape shape = shape_in(field["shape"]);
        if (!is_among(FieldType::kUnknown, shape)) example.type.shape = shape;
      } else if (is_image(field) && std::ranges::count_if(described, is_image) > 1) {
        look_at_first_file(fields_.back(), example);
      }
    }
    schema_.fields = infer_fields(examples, arguments.kinds, "huggingface");
    for (size_t i = 0; i < described.size(); ++i) {
      declare(described[i], examples[i], arguments.decode, schema_.fields[i]);
      if (described[i]["kind"] == Value("boxes") && schema_.fields[i].kind == FieldKind::boxes) {
        boxes_ = i;
      }
    }
    image_ = schema_.first_of(FieldKind::image);
  }

  static void declare(const Value& field, const FieldExample& example, const DecodeOptions& decode,
                      FieldSpec& spec) {
    using Content = FieldExample::Content;
    const bool holds_numbers = example.content == Content::numbers;
    if (example.content == Content::image && spec.origin == KindOrigin::guess) {
      fail(
          ErrorKind::argument,
          "huggingface: '{0}' has colour images, which may be masks. Pass kinds={{'{0}': 'image'}} "
          "or 'mask', or name the columns to read with image=.",
          spec.name);
    }
    const bool holds_files = spec.is_raster() && !holds_numbers;
    if (!holds_files && spec.is_string() == holds_numbers) {
      fail(ErrorKind::argument, "huggingface: '{}' holds {}, so its kind cannot be '{}'.",
           spec.name, name_of(example.content), name_of(spec.kind));
    }
    spec.decode = decode.for_kind(spec.kind);
    if (holds_files) spec.type = spec.decode.type(spec.kind);
    if (holds_numbers && !spec.is_image())
      spec.type = {example.type.dtype, shape_in(field["shape"])};
    if (const bool* per_object = field["per_object"].flag()) spec.per_object = *per_object;
    spec.ragged =
        holds_numbers && !example.type.shape && (!spec.is_raster() || spec.per_object == true);
    spec.selected = *field["selected"].flag();
    spec.padding = number_in(field["padding"]);
    spec.classes = mapped(*field["classes"].list(), [](const Value& name) { return *name.text(); });
  }

  Size image_size(Sample& sample) const {
    if (!image_) fail(ErrorKind::argument, "boxes in a 'rel_' format need an image");
    return sample.program(*image_).size();
  }

  // A batch would pad the shorter list, and so hide that they differ.
  void check_labels_of_boxes(const Sample& sample, const ReadContext& context) const {
    const int64_t boxes = sample.fields[*boxes_].tensor.shape[0];
    for (size_t field = 0; field < fields_.size(); ++field) {
      const FieldSpec& spec = schema_.fields[field];
      if (!context.wanted[field] || spec.per_object != true || spec.name != "labels") continue;
      const int64_t labels = sample.fields[field].tensor.shape[0];
      if (labels == boxes) continue;
      fail(ErrorKind::decode, "there are {} box(es), but '{}' has {} label(s)", boxes,
           fields_[field].title, labels);
    }
  }

  void convert_boxes(Sample& sample) const {
    const Size scale = is_relative(box_format_) ? image_size(sample) : Size{1, 1};
    const Tensor& boxes = sample.fields[*boxes_].tensor;  // which no other sample shares
    for (auto* at = boxes.as<float>(); at < boxes.as<float>() + boxes.shape.elements(); at += 4) {
      const FourNumbers box = to_corners({at[0], at[1], at[2], at[3]}, in_pixels(box_format_));
      for (size_t i = 0; i < box.size(); ++i) {
        at[i] = static_cast<float>(box[i] * (i % 2 == 0 ? scale.width : scale.height));
      }
    }
  }

  // Returns false if the sample has no boxes, or is bad.
  bool add_evidence(int64_t index, BoxEvidence& evidence) const try {
    const Tensor boxes = read_value(fields_[*boxes_], index, own_buffers_);
    if (boxes.shape[0] == 0) return false;
    const auto area = std::ranges::find_if(schema_.fields, [](const FieldSpec& field) {
      return field.per_object == true && (field.name == "area" || field.name.ends_with(".area"));
    });
    std::optional<Tensor> areas;
    if (area != schema_.fields.end()) {
      areas = read_value(fields_[area - schema_.fields.begin()], index, own_buffers_);
    }
    Sample sample;
    sample.start(schema_, index);
    read_field(sample, *image_, own_buffers_);
    evidence.add(boxes, areas, image_size(sample));
    return true;
  } catch (const Error& error) {
    if (!is_about_sample(error)) throw;
    return false;
  }

  BoxFormat find_box_format() const {
    BoxEvidence evidence;
    int64_t index = 0;
    for (int64_t images = 0; image_ && index < std::min(size(), kRowsSearchedForBoxes); ++index) {
      check_interrupt();
      images += add_evidence(index, evidence) ? 1 : 0;
      const bool is_clear =
          evidence.boxes() >= kBoxesThatConvince && evidence.likely_formats().size() == 1;
      if (is_clear || images == kMostImagesAsEvidence) break;
    }
    if (evidence.boxes() == 0 && index == size()) return BoxFormat::xyxy;
    const std::vector<BoxFormat> formats = evidence.likely_formats();
    if (formats.size() == 1) return formats.front();
    const auto quoted = [](BoxFormat format) { return fmt::format("'{}'", name_of(format)); };
    fail(ErrorKind::argument,
         "{}: the boxes in '{}' {}. Say what their numbers mean with box_format=: 'xywh' as in "
         "COCO, 'xyxy' as in VOC, 'rel_cxcywh' as in YOLO, or another format of ConvertBoxes. "
         "boxes=False leaves them out.",
         file_titles_.front(), fields_[*boxes_].title,
         formats.empty() ? "do not lie within their images in any usual format"
                         : "fit several formats: " + join(mapped(formats, quoted)));
  }

  Handle host_;
  std::optional<ColumnStore> store_;
  StoragePointer local_ = open_storage("");
  StorageOptions storage_options_;
  mutable std::timed_mutex connecting_;
  mutable StoragePointer remote_;
  mutable BufferPool own_buffers_;  // for reads outside a loader
  std::vector<FieldSource> fields_;
  size_t named_ = 0;  // the image or video whose path, if it has one, names the sample
  std::optional<size_t> image_;
  std::optional<size_t> boxes_;
  BoxFormat box_format_ = BoxFormat::xyxy;

  std::optional<Tensor> rows_;  // the store's row for each sample, after select() and the like
  std::vector<std::string> file_titles_;
  std::vector<int64_t> file_ends_;
  ShardLayout layout_;
  bool is_remote_ = false;
  bool is_sharded_ = false;
  bool is_named_by_path_ = false;

  std::string command_line_name_;
  std::string cache_name_;
  uint64_t fingerprint_ = 0;
  uint64_t annotation_fingerprint_ = 0;
  std::optional<uint64_t> version_;
};

STOKER_SOURCE("huggingface", HuggingFace);

}  // namespace
}  // namespace stoker
