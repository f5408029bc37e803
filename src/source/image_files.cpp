// Images that the caller has listed, in the caller's order, with any other columns of a table.
#include <algorithm>

#include "base/fail.h"
#include "base/hash.h"
#include "base/params/argument.h"
#include "base/random.h"
#include "base/system/thread_context.h"
#include "sample/inference.h"
#include "source/source.h"
#include "source/table_column.h"
#include "storage/storage.h"

namespace stoker {
namespace {

// An item of the list is a path, or {"lines": text} for many, which saves time and memory.
std::vector<std::string_view> paths_in(const Value& given) {
  if (given.list() == nullptr) {
    fail(ErrorKind::argument_type, "table: expected a list of paths; got {}.", given.to_string());
  }
  std::vector<std::string_view> paths;
  for (const Value& item : *given.list()) {
    if (item.text() != nullptr) {
      paths.emplace_back(*item.text());
      continue;
    }
    const std::string* lines = item["lines"].text();
    if (lines == nullptr) {
      fail(ErrorKind::argument_type, "table: expected a path; got {}.", item.to_string());
    }
    for (size_t start = 0, end = 0; start < lines->size(); start = end + 1) {
      end = std::min(lines->find('\n', start), lines->size());
      paths.emplace_back(lines->data() + start, end - start);
    }
  }
  return paths;
}

class ImageFiles final : public SimpleSource {
 public:
  struct Arguments {
    std::string root;
    Value paths;  // shared with the description: a copy of millions would take seconds
    Value columns;
    Value dtypes;
    std::vector<std::string> classes;
    bool multi_hot = false;
    KindChoices kinds;
    StorageOptions storage;
    DecodeOptions decode;

    void declare(Parameters& parameters) {
      parameters.optional("root", root, "The folder that relative paths start from.");
      parameters.required("paths", paths, "The files.");
      parameters.optional("columns", columns, "By field, a text, number or list for each file.");
      parameters.optional("dtypes", dtypes, "By field, the type of a column's numbers.");
      parameters.optional("classes", classes, "What the labels stand for.");
      parameters.optional("multi_hot", multi_hot, "Each label lists the sample's classes.");
      kinds.declare(parameters);
      storage.declare(parameters);
      decode.declare(parameters);
    }
  };

  explicit ImageFiles(const Arguments& arguments)
      : root_(arguments.root), given_paths_(arguments.paths), paths_(paths_in(given_paths_)) {
    of_root_ = open_storage(root_, arguments.storage);
    if (of_root_->is_remote()) remote_ = of_root_;
    for (size_t i = 0; i < paths_.size(); ++i) {
      check_interrupt_at(i);
      fingerprint_ = hash_text(paths_[i], fingerprint_);
      open_if_remote(paths_[i], arguments.storage);
    }
    add_fields(arguments);
  }

  int64_t size() const override { return std::ssize(paths_); }
  bool calls_host() const override { return remote_ != nullptr; }
  std::string name(int64_t index) const override {
    return printable_address(full_path(paths_[index]));
  }
  std::string cache_name() const override { return of_root_->absolute(root_); }
  uint64_t fingerprint() const override { return fingerprint_; }

  uint64_t annotation_fingerprint() const override {
    uint64_t key = 0;
    for (const TableColumn& column : columns_) key = column.fingerprint(key);
    return key;
  }

  std::optional<uint64_t> sample_version(int64_t index) const override {
    std::optional<uint64_t> version = version_of(paths_[index]);
    for (size_t i = 0; version && i < columns_.size(); ++i) {
      if (!columns_[i].holds_text() || !schema_.fields[i + 1].is_raster()) continue;
      const std::optional<uint64_t> other = version_of(*columns_[i].cell(index).text());
      version = other ? std::optional(make_key(*version, *other)) : std::nullopt;
    }
    return version;
  }

  // The files may turn out to be videos.
  bool has_ranges(size_t field) const override { return field == 0; }
  FileRange range_of(int64_t index, size_t /*field*/) const override {
    const std::string_view path = paths_[index];
    return FileRange::of_whole(remote_ && is_url(path) ? remote_ : of_root_, full_path(path));
  }

  void read(Sample& sample, const ReadContext& context) const override {
    for (size_t field = 1; field <= columns_.size(); ++field) {
      if (context.wanted[field]) read_cell(sample, field, context);
    }
    if (!context.wanted.front()) return;
    sample.fields.front().add_file(read_file(paths_[sample.index], context));
  }

  std::optional<Tensor> column(size_t field) const override {
    if (field == 0 || field > columns_.size()) return std::nullopt;
    return columns_[field - 1].all_numbers();
  }

 private:
  // The storage of the first address serves every other, and keeps its options to itself.
  void open_if_remote(std::string_view path, const StorageOptions& options) {
    if (!remote_ && is_url(path)) remote_ = open_storage(std::string(path), options);
  }

  const Storage& storage_for(std::string_view path) const {
    return remote_ && is_url(path) ? *remote_ : *of_root_;
  }

  std::string full_path(std::string_view path) const {
    return join_path(path.starts_with('/') || is_url(path) ? "" : root_, path);
  }

  std::optional<uint64_t> version_of(std::string_view path) const {
    return storage_for(path).version_of(full_path(path));
  }

  Tensor read_file(std::string_view path, const ReadContext& context) const {
    return storage_for(path).read(full_path(path), &context.buffers);
  }

  void add_fields(const Arguments& arguments) {
    std::vector<FieldExample> examples = {{.name = "image", .kind = FieldKind::image}};
    const Dict* columns = arguments.columns.dict();
    for (const auto& [name, cells] : columns != nullptr ? *columns : Dict()) {
      if (cells.list() == nullptr || std::ssize(*cells.list()) != size() || size() == 0) {
        fail(ErrorKind::shape, "table: the column '{}' needs a value for each file.", name);
      }
      std::optional<DType> dtype;
      if (!Argument<std::optional<DType>>::parse(arguments.dtypes[name], dtype)) {
        fail(ErrorKind::argument, "table: there is no type {}.",
             arguments.dtypes[name].to_string());
      }
      std::optional<int64_t> class_count;
      if (arguments.multi_hot && name == "label") class_count = std::ssize(arguments.classes);
      examples.push_back(columns_.emplace_back(name, cells, dtype, class_count).example());
    }
    schema_.fields = infer_fields(examples, arguments.kinds, "table");
    if (schema_.fields.front().kind != FieldKind::image) {
      fail(ErrorKind::argument,
           "table: the field 'image' holds images, so its kind cannot be '{}'.",
           name_of(schema_.fields.front().kind));
    }
    schema_.fields.front() = FieldSpec::of_files("image", FieldKind::image, arguments.decode);
    for (size_t i = 0; i < columns_.size(); ++i) {
      declare(columns_[i], schema_.fields[i + 1], arguments);
    }
    schema_.field_for_classes().classes = arguments.classes;
  }

  // Text in a field of images or masks names their files.
  void declare(const TableColumn& column, FieldSpec& spec, const Arguments& arguments) {
    const bool holds_files = spec.is_raster() && !column.holds_numbers();
    const bool fits = spec.is_string() != column.holds_numbers() &&
                      (spec.kind == FieldKind::text) == column.holds_text();
    if (!holds_files && !fits) {
      fail(ErrorKind::argument, "table: '{}' holds {}, so its kind cannot be '{}'.", spec.name,
           name_of(column.example().content), name_of(spec.kind));
    }
    spec.decode = arguments.decode.for_kind(spec.kind);
    spec.ragged = column.is_ragged() && !spec.is_raster();
    if (holds_files) spec.type = spec.decode.type(spec.kind);
    if (column.holds_numbers() && !spec.is_image()) spec.type = column.type();
    for (int64_t i = 0; holds_files && column.holds_text() && i < size(); ++i) {
      open_if_remote(*column.cell(i).text(), arguments.storage);
    }
  }

  void read_cell(Sample& sample, size_t field, const ReadContext& context) const {
    const TableColumn& column = columns_[field - 1];
    const FieldSpec& spec = schema_.fields[field];
    const Value& cell = column.cell(sample.index);
    if (column.holds_text() && spec.is_raster()) {
      sample.fields[field].add_file(read_file(*cell.text(), context));
    } else if (!column.holds_numbers()) {
      sample.assign(field, cell);
    } else if (cell.integer() != nullptr && spec.type.dtype == DType::int64) {
      sample.fields[field].set_integer(*cell.integer());
    } else if (Tensor numbers = column.numbers(sample.index);
               spec.kind == FieldKind::image && has_planar_shape(numbers.shape)) {
      sample.set_planes(field, numbers);
    } else {
      sample.fields[field].tensor = std::move(numbers);
    }
    if (spec.kind != FieldKind::mask) return;
    for (const ImageFile& mask : sample.fields[field].files()) {
      if (FieldExample::of_bytes(spec.name, mask.bytes.bytes()).is_lossy) {
        refuse_lossy_mask(name(sample.index), spec.name);
      }
    }
  }

  std::string root_;
  Value given_paths_;
  std::vector<std::string_view> paths_;  // into those
  std::vector<TableColumn> columns_;
  StoragePointer of_root_;
  StoragePointer remote_;  // null if every file is local
  uint64_t fingerprint_ = 0;
};

STOKER_SOURCE("image_files", ImageFiles);

}  // namespace
}  // namespace stoker
