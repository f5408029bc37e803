// Pictures that the caller has listed, in the caller's order, with any other columns of a table.
#include "base/elements.h"
#include "base/fail.h"
#include "base/hash.h"
#include "base/long_loop.h"
#include "sample/inference.h"
#include "source/source.h"
#include "storage/storage.h"

namespace stoker {
namespace {

class ImageFiles final : public Source {
 public:
  struct Arguments {
    std::string root;
    Value paths;  // shared with the description: a copy of millions would take seconds
    Value columns;
    std::vector<std::string> classes;
    bool multi_hot = false;
    KindChoices kinds;
    StorageOptions storage;
    DecodeOptions decode;

    void declare(Parameters& parameters) {
      parameters.optional("root", root, "The folder that relative paths start from.");
      parameters.required("paths", paths, "The files.");
      parameters.optional("columns", columns, "By field, a text, number or list for each file.");
      parameters.optional("classes", classes, "What the labels stand for.");
      parameters.optional("multi_hot", multi_hot, "Each label lists the sample's classes.");
      kinds.declare(parameters);
      storage.declare(parameters);
      decode.declare(parameters);
    }
  };

  explicit ImageFiles(const Arguments& arguments)
      : root_(arguments.root), paths_(items_of(arguments.paths)) {
    for (size_t i = 0; i < paths_.size(); ++i) {
      check_interrupt_at(i);
      if (paths_[i].text() == nullptr) {
        fail(ErrorKind::argument_type, "table: expected a path; got {}.", paths_[i].to_string());
      }
      fingerprint_ = hash_text(*paths_[i].text(), fingerprint_);
    }
    storage_ = open_storage(root_.empty() && !paths_.empty() ? *paths_[0].text() : root_,
                            arguments.storage);
    arguments.decode.check("image_files");
    multi_hot_ = arguments.multi_hot;
    add_fields(arguments);
  }

  int64_t size() const override { return static_cast<int64_t>(paths_.size()); }
  const Schema& schema() const override { return schema_; }
  Access access() const override { return calls_host() ? Access::remote : Access::local; }
  bool calls_host() const override { return storage_->is_remote(); }
  std::string name(int64_t index) const override {
    const std::string_view path = *paths_[index].text();
    return join_path(path.starts_with('/') || is_url(path) ? "" : root_, path);
  }
  std::string cache_name() const override { return storage_->absolute(root_); }
  uint64_t fingerprint() const override { return fingerprint_; }

  void read(Sample& sample, const ReadContext& context) const override {
    for (size_t i = 1; i <= columns_.size(); ++i) {
      if (context.wanted[i]) set_cell(sample, i, (*columns_[i - 1].list())[sample.index]);
    }
    if (!context.wanted.front()) return;
    sample.fields.front().encoded.push_back({storage_->read(name(sample.index), &context.buffers)});
  }

 private:
  void add_fields(const Arguments& arguments) {
    std::vector<FieldExample> examples = {{.name = "image", .kind = FieldKind::image}};
    const Dict* columns = arguments.columns.dict();
    for (const auto& [name, values] : columns != nullptr ? *columns : Dict()) {
      if (values.list() == nullptr || values.list()->size() != paths_.size() || paths_.empty()) {
        fail(ErrorKind::shape, "table: the column '{}' needs a value for each file.", name);
      }
      const Value& first = values.list()->front();
      const Shape shape = first.list() != nullptr ? Shape{std::ssize(*first.list())} : Shape{};
      examples.push_back(
          {name,
           first.text() != nullptr ? FieldExample::Content::text : FieldExample::Content::numbers,
           {.shape = shape}});
      columns_.push_back(values);
    }
    schema_.fields = infer_fields(examples, arguments.kinds, "table");
    schema_.fields.front() = FieldSpec::of_files("image", FieldKind::image, arguments.decode);
    schema_.field_for_classes().classes = arguments.classes;
  }

  void set_cell(Sample& sample, size_t field, const Value& cell) const {
    if (cell.text() != nullptr) return sample.assign(field, cell);
    if (cell.integer() != nullptr) return sample.fields[field].set_integer(*cell.integer());
    const List items = items_of(cell);
    const bool marks_classes = multi_hot_ && schema_.fields[field].name == "label";
    std::vector<float> values(marks_classes ? schema_.fields[field].classes.size() : 0);
    for (const Value& item : items) {
      const double number = number_in(item);
      if (!marks_classes) {
        values.push_back(static_cast<float>(number));
      } else if (number >= 0 && number < static_cast<double>(values.size())) {
        values[static_cast<size_t>(number)] = 1;
      } else {
        fail(ErrorKind::argument, "{}: there is no class {}.", name(sample.index),
             item.to_string());
      }
    }
    const Shape shape =
        cell.list() != nullptr || marks_classes ? Shape{std::ssize(values)} : Shape{};
    sample.fields[field].tensor = Tensor::copy_of(DType::float32, shape, values.data());
  }

  std::string root_;
  StoragePointer storage_;
  List paths_;
  List columns_;
  bool multi_hot_ = false;
  uint64_t fingerprint_ = 0;
  Schema schema_;
};

STOKER_SOURCE("image_files", ImageFiles);

}  // namespace
}  // namespace stoker
