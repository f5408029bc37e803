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

FieldReader::FieldReader(FieldRequest request, std::span<const Record> examples,
                         const DecodeOptions& decode, Schema& schema)
    : request_(std::move(request)) {
  settle_form(examples);
  take_fallback();
  kind_ = request_.kind.value_or(kind_by_content(examples));
  if (kind_ == FieldKind::label && type_ == ValueType::floats) kind_ = FieldKind::array;
  for (const std::string& name : request_.classes) {
    label_of_class_.emplace(name, std::ssize(label_of_class_));
  }

  FieldSpec spec{.name = request_.name,
                 .kind = kind_,
                 .padding = request_.padding,
                 .selected = request_.selected,
                 .per_object = request_.per_object,
                 .ignore = request_.ignore,
                 .mirrored = request_.mirrored};
  const bool holds_strings = kind_ == FieldKind::text || kind_ == FieldKind::bytes;
  if ((spec.is_picture() || holds_strings) && type_ != ValueType::bytes && !request_.shape) {
    fail(ErrorKind::argument, "the feature '{}' holds {}, so it cannot be read as {}{}.",
         request_.keys.front(), name_of(type_), name_of(kind_),
         spec.is_picture() ? " without a 'shape'" : "");
  }
  if (spec.is_picture()) spec.decode = decode;
  if (kind_ == FieldKind::mask) spec.decode.color = Color::index;
  const auto& shape = request_.shape;
  const bool is_string_array =
      type_ == ValueType::bytes && kind_ == FieldKind::array && !holds_raw_arrays();
  const bool varies = shape ? std::count(shape->begin(), shape->end(), -1) > 0 : !is_single_;
  const bool is_one_file = holds_strings || (spec.is_picture() && kind_ != FieldKind::clip);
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
  const bool is_numeric = kind > FieldKind::mask && kind < FieldKind::text;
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

FieldKind FieldReader::kind_by_content(std::span<const Record> examples) const {
  if (type_ != ValueType::bytes || request_.dtype || !is_single_ || is_sequence_) {
    return FieldKind::array;
  }
  const bool is_in_tar = std::any_of(examples.begin(), examples.end(), [](const Record& record) {
    return !record.features.empty() && record.features.front().encoding == Feature::Encoding::file;
  });
  return is_in_tar && is_text_member(request_.keys.front()) ? FieldKind::text : FieldKind::bytes;
}

}  // namespace stoker
