#include "pipeline/relabelling.h"

#include <algorithm>
#include <cctype>
#include <cstring>

#include "base/elements.h"
#include "base/fail.h"
#include "base/text.h"

namespace stoker {
namespace {

// COCO's numbering has gaps, which all have this name and are not one class.
constexpr std::string_view kUnusedClass = "N/A";

bool is_whole_number(const std::string& name) {
  return !name.empty() &&
         std::ranges::all_of(name, [](unsigned char c) { return std::isdigit(c) != 0; });
}

bool are_positions(const std::vector<std::string>& names) {
  for (size_t i = 0; i < names.size(); ++i) {
    if (names[i] != std::to_string(i)) return false;
  }
  return true;
}

}  // namespace

std::vector<Relabelling> Relabelling::merge(std::span<const FieldSpec* const> parts,
                                            FieldSpec& joined) {
  std::vector<Relabelling> all(parts.size());
  std::vector<std::string> names;
  const auto index = std::make_shared<ClassIndex>();
  for (size_t part = 0; part < parts.size(); ++part) {
    const bool is_first = names.empty();
    for (const std::string& name : parts[part]->classes.list()) {
      const auto own = std::ssize(all[part].labels_);
      int64_t label = index->add(name, std::ssize(names));
      if (is_first || (own < std::ssize(names) && names[own] == name)) label = own;
      if (label == std::ssize(names)) names.push_back(name);
      all[part].labels_.push_back(label);
      all[part].keeps_labels_ &= label == own || name == kUnusedClass;
    }
  }
  // A table lists a folder's classes "1", "2" and "10" as those numbers, and not as 0, 2 and 1.
  const bool numbers_are_names = std::ranges::all_of(names, is_whole_number);
  for (size_t part = 0; part < parts.size() && !names.empty(); ++part) {
    const FieldSpec& field = *parts[part];
    Relabelling& each = all[part];
    each.field_ = field.name;
    each.joined_count_ = std::ssize(names);
    each.may_be_vectors_ =
        field.kind == FieldKind::label && !field.ragged && field.per_object != true;
    if (field.classes.empty() && !numbers_are_names) {
      fail(ErrorKind::argument,
           "pipeline {} cannot be joined: its '{}' has no class names to match with the others' "
           "({}). Open it with classes= to say what its numbers stand for.",
           part, field.name, join(names));
    }
    if (field.classes.empty() && !are_positions(names)) {
      each.by_name_ = index;
      each.keeps_labels_ = false;
    }
    if (field.is_raster() && !each.keeps_labels_) {
      fail(ErrorKind::argument,
           "pipeline {} cannot be joined: the classes of its '{}' are numbered otherwise than the "
           "others'. Open them all with the same classes=.",
           part, field.name);
    }
    const bool is_scalar = field.type.shape && field.type.shape->rank() == 0;
    const bool is_shorter = !field.classes.empty() && field.classes.size() != each.joined_count_;
    if (is_shorter && !is_scalar && !field.is_raster() && each.may_be_vectors_)
      each.keeps_labels_ = false;
    if (!each.keeps_labels_)
      joined.type =
          is_scalar ? joined.type.common_with(FieldType::scalar(DType::int64)) : FieldType();
  }
  joined.classes = std::move(names);
  return all;
}

int64_t Relabelling::joined_label(int64_t label) const {
  if (label < 0) return label;
  if (by_name_) {
    if (const std::optional<int64_t> found = by_name_->find(std::to_string(label))) return *found;
    fail(ErrorKind::argument,
         "'{}' is {}, and no class has that name. Open this pipeline with classes= to say what its "
         "numbers stand for.",
         field_, label);
  }
  if (label >= std::ssize(labels_)) {
    fail(ErrorKind::argument, "'{}' is {}, which is none of its {} classes.", field_, label,
         labels_.size());
  }
  return labels_[label];
}

Tensor Relabelling::spread_vectors(const Tensor& vectors) const {
  Shape shape = vectors.shape;
  const int64_t count = std::exchange(shape[shape.rank() - 1], joined_count_);
  Tensor spread = Tensor::allocate(vectors.dtype, shape);
  std::memset(spread.data, 0, spread.size_in_bytes());
  const size_t width = size_of(vectors.dtype);
  for (int64_t i = 0; i < vectors.shape.elements(); ++i) {
    std::memcpy(spread.data + (i / count * joined_count_ + labels_[i % count]) * width,
                vectors.data + i * width, width);
  }
  return spread;
}

Tensor Relabelling::apply(const Tensor& labels, int sample_axes) const {
  const int rank = labels.shape.rank();
  const bool has_place_each = may_be_vectors_ && rank > sample_axes && labels_.size() > 1 &&
                              labels.shape[rank - 1] == std::ssize(labels_);
  if (has_place_each) return spread_vectors(labels);
  Tensor joined = Tensor::allocate(DType::int64, labels.shape);
  for (int64_t i = 0; i < labels.shape.elements(); ++i) {
    int64_t label = 0;
    if (!Argument<int64_t>::parse(element_at(labels, i), label)) {
      fail(ErrorKind::argument, "'{}' is {}, which cannot be matched to other classes by name.",
           field_, element_at(labels, i).to_string());
    }
    joined.as<int64_t>()[i] = joined_label(label);
  }
  return joined;
}

}  // namespace stoker
