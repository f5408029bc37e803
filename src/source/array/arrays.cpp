// Arrays whose first axis numbers the samples, read where they lie.
#include <algorithm>

#include "base/fail.h"
#include "base/hash.h"
#include "base/random.h"
#include "base/text.h"
#include "sample/inference.h"
#include "source/array/array_view.h"
#include "source/source.h"

namespace stoker {
namespace {

FieldExample example_of(const std::string& name, const ArrayView& array) {
  if (array.content == "text") return {name, FieldExample::Content::text};
  if (array.content == "bytes") return FieldExample::of_bytes(name, array.row(0).bytes());
  const Shape shape = array.items ? array.row(0).shape : array.values.shape.without_leading();
  return {name, FieldExample::Content::numbers, {array.values.dtype, shape}};
}

class Arrays final : public SimpleSource {
 public:
  struct Arguments {
    Value fields;
    KindChoices kinds;
    std::optional<std::vector<std::string>> classes;
    DecodeOptions decode;
    StorageOptions storage;

    void declare(Parameters& parameters) {
      parameters.required("fields", fields, "A dict of arrays, each with a row for each sample.");
      kinds.declare(parameters);
      parameters.optional("classes", classes, "What the labels 0, 1, ... stand for.");
      decode.declare(parameters);
      storage.declare(parameters);
    }
  };

  explicit Arrays(const Arguments& arguments) {
    const Dict* fields = arguments.fields.dict();
    if (fields == nullptr || fields->empty()) {
      fail(ErrorKind::argument_type, "arrays needs fields, as in arrays(image=x, label=y).");
    }
    ArrayOpener opener(arguments.storage);
    std::vector<FieldExample> examples;
    for (const auto& [name, given] : *fields) {
      arrays_.push_back(opener.borrow(given, name == "label"));
      check_length(name, fields->front().first);
      examples.push_back(example_of(name, arrays_.back()));
    }
    for (FieldSpec& spec : infer_fields(examples, arguments.kinds, "arrays")) {
      add_field(std::move(spec), arguments.decode);
    }
    access_ = opener.access();
    if (arguments.classes) name_classes(*arguments.classes);
  }

  int64_t size() const override { return arrays_.front().values.rows(); }
  Access access() const override { return access_; }
  bool calls_host() const override { return access_ == Access::remote; }
  uint64_t fingerprint() const override { return fingerprint_; }

  void read(Sample& sample, const ReadContext& context) const override {
    for (size_t i = 0; i < arrays_.size(); ++i) {
      if (!context.wanted[i]) continue;
      Tensor row = arrays_[i].row(sample.index);
      if (is_planar(i)) {
        sample.set_planes(i, row);
      } else if (is_encoded(i)) {
        sample.fields[i].add_file(std::move(row));
      } else {
        sample.fields[i].tensor = std::move(row);
      }
    }
  }

  std::optional<Tensor> column(size_t field) const override {
    constexpr int64_t kLargestFetchedRow = 1024;  // as of labels, and not of images
    const ArrayView& array = arrays_[field];
    if (array.items) return std::nullopt;
    if (!array.fetched) return array.values.whole();
    if (array.values.row_bytes() > kLargestFetchedRow) return std::nullopt;
    return array.fetched->rows(0, size());
  }

  std::optional<RowType> row_type(size_t field) const override {
    if (field >= arrays_.size() || access_ != Access::memory) return std::nullopt;
    const ArrayView& array = arrays_[field];
    if (array.is_ragged() || !array.content.empty()) return std::nullopt;
    return RowType{array.values.dtype, array.values.shape.without_leading(),
                   is_planar(field) ? Layout::nchw : Layout::unset};
  }

  void gather(size_t field, std::span<const int64_t> indices, std::byte* rows) const override {
    const ArrayView& array = arrays_[field];
    if (!array.items) return array.values.gather(indices, rows);
    for (const int64_t index : indices) {
      const Tensor item = array.row(index);
      rows = std::copy_n(item.data, item.size_in_bytes(), rows);
    }
  }

  std::optional<Tensor> view(size_t field) const override {
    if (arrays_[field].items || arrays_[field].fetched) return std::nullopt;
    return arrays_[field].values.view(0, size(), 1);
  }

 private:
  void check_length(const std::string& name, const std::string& first_name) const {
    const Shape& shape = arrays_.back().values.shape;
    if (shape.rank() == 0) {
      fail(ErrorKind::shape, "arrays: '{}' is one number, not a row for each sample.", name);
    }
    if (shape[0] != size()) {
      fail(ErrorKind::shape, "arrays: '{}' has {} samples, but '{}' has {}.", first_name,
           with_commas(size()), name, with_commas(shape[0]));
    }
    if (shape[0] == 0) fail(ErrorKind::argument, "arrays: '{}' has 0 samples.", name);
  }

  void name_classes(const std::vector<std::string>& classes) {
    FieldSpec& labels = schema_.field_for_classes();
    if (!labels.classes.empty() && labels.classes.list() != classes) {
      fail(ErrorKind::argument, "arrays: classes is {}, but the labels in the file are {}.",
           join(classes), join(labels.classes.list()));
    }
    labels.classes = classes;
  }

  // A list of arrays promises no extent, unless all its items have one shape.
  static FieldType type_of(const ArrayView& array, bool is_planar) {
    Shape shape = array.values.shape.without_leading();
    if (is_planar) shape = {shape[1], shape[2], shape[0]};
    for (int axis = 0; array.is_ragged() && axis < shape.rank(); ++axis) {
      shape[axis] = FieldType::kUnknown;
    }
    return {array.values.dtype, shape};
  }

  void add_field(FieldSpec spec, const DecodeOptions& decode) {
    const size_t field = schema_.fields.size();
    const ArrayView& array = arrays_[field];
    const bool holds_strings = spec.is_string();
    if (holds_strings == array.content.empty() && !(spec.is_raster() && array.content == "bytes")) {
      fail(ErrorKind::argument, "arrays: '{}' holds {}, so its kind cannot be '{}'.", spec.name,
           array.content.empty() ? "numbers" : array.content, name_of(spec.kind));
    }
    spec.ragged = array.is_ragged() && !holds_strings && !spec.is_raster();
    spec.classes = array.classes;
    spec.decode = decode.for_kind(spec.kind);
    fingerprint_ = hash_text(spec.name, make_key(fingerprint_, size()));
    if (!array.items) fingerprint_ = array.fingerprint(fingerprint_);
    FieldSpec& added = schema_.fields.emplace_back(std::move(spec));
    if (is_encoded(field)) added.type = added.decode.type(added.kind);
    if (array.content.empty()) added.type = type_of(array, is_planar(field));
  }

  bool is_encoded(size_t field) const {
    return schema_.fields[field].is_raster() && !arrays_[field].content.empty();
  }

  bool is_planar(size_t field) const {
    return schema_.fields[field].kind == FieldKind::image &&
           has_planar_shape(arrays_[field].values.shape.without_leading());
  }

  std::vector<ArrayView> arrays_;
  Access access_ = Access::memory;
  uint64_t fingerprint_ = 0;
};

STOKER_SOURCE("arrays", Arrays);

}  // namespace
}  // namespace stoker
