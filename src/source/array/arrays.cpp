// Arrays whose first axis numbers the samples, read where they lie.
#include <algorithm>
#include <cstring>

#include "base/fail.h"
#include "base/hash.h"
#include "base/random.h"
#include "base/text.h"
#include "source/array/lent_array.h"
#include "source/source.h"

namespace stoker {
namespace {

bool is_channel_count(int64_t extent) { return extent == 1 || extent == 3 || extent == 4; }

// (samples, channels, height, width), as PyTorch keeps pictures.
bool has_planar_shape(const Shape& shape) {
  return shape.rank() == 4 && is_channel_count(shape[1]) && shape[3] > 4;
}

// Only a name makes real numbers a picture: (samples, frames, joints, 3) has a picture's shape.
bool looks_like_pictures(const std::string& name, const LentArray& array) {
  const Shape& shape = array.values.shape;
  const bool is_named = name.find("image") != std::string::npos || name.starts_with("img");
  if (!array.content.empty()) return is_named && array.content == "bytes";
  if (array.values.dtype >= DType::complex64 || shape.without_leading().elements() == 0)
    return false;
  if (!is_named) {
    return array.values.dtype == DType::uint8 && shape.rank() == 4 && is_channel_count(shape[3]);
  }
  return shape.rank() == 3 || (shape.rank() == 4 && shape[3] <= kMaxChannels) ||
         has_planar_shape(shape);
}

FieldKind guess_kind(const std::string& name, const LentArray& array, bool beside_pictures) {
  const Shape& shape = array.values.shape;
  const int rank = shape.rank();
  if (beside_pictures && name == "mask" && rank == 3) return FieldKind::mask;
  if (beside_pictures && name == "masks" && rank == 4) return FieldKind::mask;
  if (looks_like_pictures(name, array)) return FieldKind::image;
  if (!array.content.empty()) return array.content == "text" ? FieldKind::text : FieldKind::bytes;
  if (name == "clip" && rank == 5 && shape[4] <= kMaxChannels) return FieldKind::clip;
  if (beside_pictures && name == "boxes" && rank == 3 && shape[2] == 4) return FieldKind::boxes;
  if (beside_pictures && name == "keypoints" && rank == 4 && shape[3] == 3) {
    return FieldKind::keypoints;
  }
  return name == "label" ? FieldKind::label : FieldKind::array;
}

Tensor with_channels_last(const Tensor& planes) {
  StridedArray turned = StridedArray::of(planes);
  turned.shape = {1, planes.shape[1], planes.shape[2], planes.shape[0]};
  turned.strides = {0, turned.strides[1], turned.strides[2], turned.strides[0]};
  Tensor pixels = Tensor::allocate(planes.dtype, turned.shape.without_leading());
  turned.copy_rows(0, 1, 1, pixels.data);
  return pixels;
}

class Arrays final : public Source {
 public:
  struct Arguments {
    Value fields;
    Value kinds;
    std::optional<std::vector<std::string>> classes;
    DecodeOptions decode;

    void declare(Parameters& parameters) {
      parameters.required("fields", fields, "A dict of arrays, each with a row for each sample.");
      parameters.optional("kinds", kinds, "A dict of the kinds that are not to be guessed.");
      parameters.optional("classes", classes, "What the labels 0, 1, ... stand for.");
      decode.declare(parameters);
    }
  };

  explicit Arrays(const Arguments& arguments) {
    arguments.decode.check("arrays");
    const Dict* fields = arguments.fields.dict();
    if (fields == nullptr || fields->empty()) {
      fail(ErrorKind::argument_type, "arrays needs fields, as in arrays(image=x, label=y).");
    }
    bool has_pictures = false;
    for (const auto& [name, given] : *fields) {
      arrays_.push_back(LentArray::borrow(given, name == "label"));
      check_length(name, fields->front().first);
      has_pictures |= looks_like_pictures(name, arrays_.back());
    }
    for (size_t i = 0; i < arrays_.size(); ++i) {
      const std::string& name = (*fields)[i].first;
      add_field({.name = name,
                 .kind = guess_kind(name, arrays_[i], has_pictures),
                 .decode = arguments.decode},
                arguments.kinds[name]);
    }
    if (const Dict* kinds = arguments.kinds.dict()) {
      for (const auto& entry : *kinds) schema_.require(entry.first, "arrays: kinds");
    }
    if (arguments.classes && !schema_.classes.empty() && *arguments.classes != schema_.classes) {
      fail(ErrorKind::argument, "arrays: classes is {}, but the labels in the file are {}.",
           join(*arguments.classes), join(schema_.classes));
    }
    if (arguments.classes) schema_.classes = *arguments.classes;
  }

  int64_t size() const override { return arrays_.front().values.rows(); }
  const Schema& schema() const override { return schema_; }
  Access access() const override { return Access::memory; }
  uint64_t fingerprint() const override { return fingerprint_; }

  void read(Sample& sample, const ReadContext& context) const override {
    for (size_t i = 0; i < arrays_.size(); ++i) {
      if (!context.wanted[i]) continue;
      Tensor row = arrays_[i].row(sample.index);
      if (is_planar(i)) {
        sample.fields[i].tensor = with_channels_last(row);
        sample.program(i).set_layout(Layout::nchw);
      } else if (is_encoded(i)) {
        sample.fields[i].encoded = {{std::move(row)}};
      } else {
        sample.fields[i].tensor = std::move(row);
      }
    }
  }

  std::optional<Tensor> column(size_t field) const override {
    if (arrays_[field].items) return std::nullopt;
    return arrays_[field].values.whole();
  }

  std::optional<RowType> row_type(size_t field) const override {
    if (field >= arrays_.size()) return std::nullopt;
    const LentArray& array = arrays_[field];
    if (array.is_ragged() || !array.content.empty()) return std::nullopt;
    return RowType{array.values.dtype, array.values.shape.without_leading(),
                   is_planar(field) ? Layout::nchw : Layout::unset};
  }

  void gather(size_t field, std::span<const int64_t> indices, std::byte* rows) const override {
    const LentArray& array = arrays_[field];
    if (!array.items) return array.values.gather(indices, rows);
    for (const int64_t index : indices) {
      const Tensor item = array.row(index);
      rows = std::copy_n(item.data, item.size_in_bytes(), rows);
    }
  }

  std::optional<Tensor> view(size_t field) const override {
    if (arrays_[field].items) return std::nullopt;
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

  void add_field(FieldSpec spec, const Value& chosen_kind) {
    const LentArray& array = arrays_[schema_.fields.size()];
    if (!chosen_kind.is_null() && !Argument<FieldKind>::parse(chosen_kind, spec.kind)) {
      fail(ErrorKind::argument, "arrays: the kind of '{}' must be {}; got {}.", spec.name,
           Argument<FieldKind>::expected(), chosen_kind.to_string());
    }
    const bool holds_strings = spec.kind >= FieldKind::text;
    if (holds_strings == array.content.empty() &&
        !(spec.is_picture() && array.content == "bytes")) {
      fail(ErrorKind::argument, "arrays: '{}' holds {}, so its kind cannot be '{}'.", spec.name,
           array.content.empty() ? "numbers" : array.content, name_of(spec.kind));
    }
    spec.ragged = array.is_ragged() && !holds_strings && !spec.is_picture();
    if (!array.classes.empty()) schema_.classes = array.classes;
    fingerprint_ = hash_text(spec.name, make_key(fingerprint_, size()));
    if (!array.items) fingerprint_ = array.values.fingerprint(fingerprint_);
    schema_.add(std::move(spec), "arrays");
  }

  bool is_encoded(size_t field) const {
    return schema_.fields[field].is_picture() && !arrays_[field].content.empty();
  }

  bool is_planar(size_t field) const {
    return schema_.fields[field].kind == FieldKind::image &&
           has_planar_shape(arrays_[field].values.shape);
  }

  std::vector<LentArray> arrays_;
  Schema schema_;
  uint64_t fingerprint_ = 0;
};

STOKER_SOURCE("arrays", Arrays);

}  // namespace
}  // namespace stoker
