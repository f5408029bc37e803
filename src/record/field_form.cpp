// The half of FieldReader that decides, when a source opens, what form a field takes.
#include <algorithm>
#include <set>

#include "base/elements.h"
#include "base/fail.h"
#include "base/text.h"
#include "record/example.h"
#include "record/field_reader.h"
#include "record/wire.h"

namespace stoker {
namespace {

bool is_text_member(std::string_view key) {
  const std::string_view ending = key.substr(key.rfind('.') + 1);
  return ending == "txt" || ending == "text" || ending == "transcript" || ending == "json" ||
         ending == "cls";
}

void flatten_into(const Value& value, List& items) {
  if (value.list() == nullptr) return items.push_back(value);
  for (const Value& item : *value.list()) flatten_into(item, items);
}

}  // namespace

std::vector<std::string> keys_of(std::span<const Record> records) {
  std::set<std::string_view> keys;
  for (const Record& record : records) {
    for (const Feature& feature : record.features) keys.insert(feature.key);
  }
  return {keys.begin(), keys.end()};
}

bool looks_like_image(FileBytes bytes) {
  try {
    probe(bytes);
    return true;
  } catch (const Error&) {
    return false;
  }
}

FieldReader::FieldReader(FieldRequest request, std::span<const Record> examples)
    : request_(std::move(request)) {
  settle_form(examples);
  take_fallback();
  for (const std::string& name : request_.classes) {
    label_of_class_.emplace(name, std::ssize(label_of_class_));
  }
}

FieldExample FieldReader::example_in(std::span<const Record> examples) const {
  FieldExample example{.name = request_.name, .kind = request_.kind};
  const auto record = std::find_if(examples.begin(), examples.end(),
                                   [&](const Record& each) { return find_in(each) != nullptr; });
  const Feature* feature = record != examples.end() ? find_in(*record) : nullptr;
  const FeatureValues values = feature != nullptr ? values_of(*feature) : FeatureValues();
  if (type_ == ValueType::bytes && !request_.dtype && is_single_ && !is_sequence_) {
    const bool is_in_tar = feature != nullptr && feature->encoding == Feature::Encoding::file;
    const FieldExample file = FieldExample::of_bytes(
        request_.name, values.strings.empty() ? FileBytes() : values.strings.front());
    example.type = file.type;
    example.content = is_in_tar && is_text_member(request_.keys.front())
                          ? FieldExample::Content::text
                          : file.content;
    return example;
  }
  Shape shape = is_sequence_ ? Shape{FieldType::kUnknown} : Shape{};
  for (const int64_t extent : request_.shape.value_or(std::vector<int64_t>()))
    shape.push_back(extent);
  if (!request_.shape && (!is_single_ || holds_raw_arrays())) shape.push_back(FieldType::kUnknown);
  example.type = {request_.dtype, shape};
  return example;
}

void FieldReader::bind(FieldSpec spec, const DecodeOptions& decode, Schema& schema) {
  if (spec.kind == FieldKind::label && (type_ == ValueType::floats || !request_.kind)) {
    spec.kind = FieldKind::array;
  }
  kind_ = spec.kind;
  spec.classes = request_.classes;
  spec.padding = request_.padding;
  spec.selected = request_.selected;
  if (request_.per_object) spec.per_object = request_.per_object;
  spec.ignore = request_.ignore;
  spec.mirrored = request_.mirrored;
  const bool holds_strings = spec.is_string();
  if ((spec.is_raster() || holds_strings) && type_ != ValueType::bytes && !request_.shape) {
    fail(ErrorKind::argument, "the feature '{}' holds {}, so it cannot be read as {}{}.",
         request_.keys.front(), name_of(type_), name_of(kind_),
         spec.is_raster() ? " without a 'shape'" : "");
  }
  if (spec.is_raster()) spec.decode = decode.for_kind(kind_);
  const auto& shape = request_.shape;
  const bool is_string_array =
      type_ == ValueType::bytes && kind_ == FieldKind::array && !holds_raw_arrays();
  const bool varies = shape ? std::count(shape->begin(), shape->end(), -1) > 0 : !is_single_;
  const bool is_one_file = holds_strings || (spec.is_raster() && kind_ != FieldKind::clip);
  spec.ragged = !is_one_file && (is_sequence_ || varies || is_string_array ||
                                 kind_ == FieldKind::clip || (holds_raw_arrays() && !shape));
  has_lengths_ =
      is_string_array || (is_sequence_ && !is_single_ && !shape && type_ != ValueType::bytes);
  field_ = schema.add(spec, "features");
  if (has_lengths_) {
    schema.add({.name = spec.name + "_lengths", .ragged = true, .selected = false}, "features");
  }
}

void FieldReader::settle_form(std::span<const Record> examples) {
  const bool has_fallback = !request_.fallback.is_null();
  bool is_present = false;
  for (const Record& record : examples) {
    const Feature* feature = find_in(record);
    is_present |= feature != nullptr;
    if (feature == nullptr) {
      is_single_ &= !request_.may_be_missing || has_fallback;
      continue;
    }
    const FeatureValues values = values_of(*feature);
    if (type_ == ValueType::none) type_ = values.type;
    is_sequence_ |= values.is_sequence;
    const auto is_one = [](int64_t size) { return size == 1; };
    is_single_ &= values.is_sequence
                      ? std::all_of(values.step_sizes.begin(), values.step_sizes.end(), is_one)
                      : values.size() == 1 || (values.size() == 0 && has_fallback);
  }
  if (!is_present && !has_fallback && !request_.may_be_missing) {
    const std::vector<std::string> known = keys_of(examples);
    fail(ErrorKind::argument, "the records have no '{}'; they have {}.{}", request_.keys.front(),
         join(known, kMostKeysShown), suggestion(request_.keys.front(), known));
  }
  if (request_.shape) is_single_ = request_.shape->empty();
  if (type_ != ValueType::none || has_fallback) return;
  const FieldKind kind = request_.kind.value_or(FieldKind::array);
  const bool is_numeric = !traits_of(kind).is_raster && !traits_of(kind).is_string;
  const bool is_whole = request_.dtype ? !is_floating(*request_.dtype) : kind == FieldKind::label;
  type_ = !is_numeric ? ValueType::bytes : is_whole ? ValueType::integers : ValueType::floats;
}

void FieldReader::take_fallback() {
  if (request_.fallback.is_null()) return;
  List items;
  flatten_into(request_.fallback, items);
  const auto any_is = [&](auto is_of_type) {
    return std::any_of(items.begin(), items.end(),
                       [&](const Value& item) { return (item.*is_of_type)() != nullptr; });
  };
  if (type_ == ValueType::none) {
    type_ = any_is(&Value::text)   ? ValueType::bytes
            : any_is(&Value::real) ? ValueType::floats
                                   : ValueType::integers;
  }
  if (!request_.shape && request_.fallback.list() != nullptr) is_single_ = false;
  const bool is_label = request_.kind == FieldKind::label && type_ != ValueType::floats;
  fallback_.type = is_label ? ValueType::integers : type_;
  for (const Value& item : items) {
    const bool is_number = item.integer() != nullptr || item.real() != nullptr;
    if (fallback_.type == ValueType::bytes && item.text() != nullptr) {
      fallback_.strings.push_back(as_file_bytes(*item.text()));  // which request_ keeps alive
    } else if (fallback_.type == ValueType::integers && item.integer() != nullptr) {
      fallback_.integers.push_back(*item.integer());
    } else if (fallback_.type == ValueType::floats && is_number) {
      fallback_.floats.push_back(static_cast<float>(number_in(item)));
    } else {
      fail(ErrorKind::argument, "defaults: '{}' holds {}, but its default is {}.", request_.name,
           name_of(fallback_.type), request_.fallback.to_string());
    }
  }
  fallback_.is_sequence = is_sequence_;
  if (is_sequence_) fallback_.step_sizes.assign(items.size(), 1);
}

}  // namespace stoker
