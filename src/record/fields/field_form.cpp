// The part of FieldReader that decides, when a source opens, what form a field takes.
#include <algorithm>
#include <set>

#include "base/elements.h"
#include "base/fail.h"
#include "base/text.h"
#include "record/fields/field_reader.h"
#include "record/fields/stored_arrays.h"
#include "record/format/example.h"
#include "record/format/npy.h"
#include "record/format/wire.h"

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

void check_shape(const std::vector<int64_t>& shape, std::string_view owner) {
  double elements = 1;
  for (const int64_t extent : shape) elements *= std::max<double>(extent, 1);
  if (std::ranges::count(shape, -1) > 1 || shape.size() > 6 || elements > 0x1p31) {
    fail(ErrorKind::argument, "{}: a shape may have 6 axes, one of them -1, and 2**31 values.",
         owner);
  }
}

std::vector<std::string> keys_of(std::span<const Record> records) {
  std::set<std::string_view> keys;
  for (const Record& record : records) {
    for (const Feature& feature : record.features) keys.insert(feature.key);
  }
  return {keys.begin(), keys.end()};
}

FieldReader::FieldReader(FieldRequest request, std::span<const Record> examples)
    : request_(std::move(request)), label_of_class_(request_.classes), dtype_(request_.dtype) {
  settle_form(examples);
  detect_npy(examples);
  take_fallback();
}

FieldExample FieldReader::example_in(std::span<const Record> examples) const {
  FieldExample example{.name = request_.name, .kind = request_.kind};
  const auto record =
      std::ranges::find_if(examples, [&](const Record& each) { return find_in(each) != nullptr; });
  const Feature* feature = record != examples.end() ? find_in(*record) : nullptr;
  const FeatureValues values = feature != nullptr ? values_of(*feature) : FeatureValues();
  const EncodedArrays& arrays = request_.arrays;
  if (arrays.encoding != ArrayEncoding::none) {
    Shape shape = arrays.is_sequence && !request_.shape ? Shape{FieldType::kUnknown} : Shape{};
    for (const int64_t extent : request_.shape.value_or(arrays.shape)) shape.push_back(extent);
    example.type = {dtype_, shape};
    // An array named "label" may be a mask, which its shape then shows.
    if (request_.kind == FieldKind::label && !request_.is_exact && shape.rank() > 1)
      example.kind.reset();
    if (arrays.encoding != ArrayEncoding::image || arrays.is_sequence || request_.shape ||
        values.strings.empty()) {
      return example;
    }
    const FieldType file = FieldExample::of_bytes(request_.name, values.strings.front()).type;
    example.content = FieldExample::Content::image;
    example.type = {.shape = Shape{file.extent(0), file.extent(1), example.type.extent(-1)}};
    return example;
  }
  if (type_ == ValueType::bytes && !request_.dtype && is_single_ && !is_sequence_) {
    const bool is_in_tar = feature != nullptr && feature->encoding == Feature::Encoding::file;
    const FieldExample file = FieldExample::of_bytes(
        request_.name, values.strings.empty() ? FileBytes() : values.strings.front());
    example.type = file.type;
    example.is_lossy = file.is_lossy;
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

FieldSpec FieldReader::completed(FieldSpec spec) const {
  const bool is_chosen = spec.origin == KindOrigin::user;
  if (request_.packed) {
    FieldSpec packed = *request_.packed;
    if (packed.kind != spec.kind || !request_.is_exact) packed.type = {};
    if (is_chosen || packed.kind != spec.kind) packed.origin = spec.origin;
    if (!packed.per_object) packed.per_object = request_.is_exact ? std::nullopt : spec.per_object;
    packed.name = spec.name;
    packed.kind = spec.kind;
    spec = std::move(packed);
  }
  const bool holds_reals = type_ == ValueType::floats || (dtype_ && is_floating(*dtype_));
  if (spec.kind == FieldKind::label && !request_.is_exact && (holds_reals || !request_.kind)) {
    spec.kind = FieldKind::array;
    spec.origin = KindOrigin::guess;
  }
  // What TFDS calls an image is decoded even where no other field is one.
  if (request_.arrays.encoding == ArrayEncoding::image && spec.origin == KindOrigin::guess) {
    spec.kind = FieldKind::image;
    spec.origin = KindOrigin::source;
  }
  if (request_.is_guess && !is_chosen && spec.kind == FieldKind::array) {
    spec.origin = KindOrigin::guess;
  }
  spec.classes = request_.classes;
  spec.selected = request_.selected;
  return spec;
}

bool FieldReader::is_ragged() const {
  const KindTraits& traits = traits_of(kind_);
  if (request_.is_exact) return request_.packed->ragged && !traits.is_string;
  const EncodedArrays& arrays = request_.arrays;
  if (kind_ == FieldKind::clip) return true;
  if (traits.is_string) return false;
  if (traits.is_raster) return arrays.is_sequence;
  if (is_sequence_ || has_lengths_) return true;
  if (request_.shape) return std::ranges::count(*request_.shape, -1) > 0;
  if (arrays.encoding == ArrayEncoding::none) return !is_single_ || holds_raw_arrays();
  // Each NPY file has its own shape.
  if (arrays.encoding == ArrayEncoding::npy && !arrays.shape.empty()) return true;
  return arrays.is_sequence || std::ranges::count(arrays.shape, -1) > 0;
}

void FieldReader::bind(FieldSpec inferred, const DecodeChoices& decode, Schema& schema) {
  FieldSpec spec = completed(std::move(inferred));
  kind_ = spec.kind;
  is_label_ = kind_ == FieldKind::label ||
              (request_.is_exact && request_.packed->kind == FieldKind::label && !spec.is_string());
  const bool has_shape = request_.shape || request_.is_exact || is_sequence_;
  if (type_ != ValueType::bytes && (spec.is_string() || (spec.is_raster() && !has_shape))) {
    fail(ErrorKind::argument, "the feature '{}' holds {}, so it cannot be read as {}{}.",
         request_.keys.front(), name_of(type_), name_of(kind_),
         spec.is_raster() ? " without a 'shape'" : "");
  }
  const DecodeOptions options = decode.over(request_.decode, request_.name);
  if (spec.is_raster()) spec.decode = options.for_kind(kind_);
  array_decode_ = DecodeChoices().over(request_.decode, request_.name);
  array_decode_.max_pixels = options.max_pixels;
  if (kind_ == FieldKind::mask && array_decode_.color == Color::gray) {
    array_decode_.color = Color::index;
  }
  const bool is_plain = request_.arrays.encoding == ArrayEncoding::none && !request_.is_exact;
  has_lengths_ =
      is_plain && (type_ == ValueType::bytes ? kind_ == FieldKind::array && !holds_raw_arrays()
                                             : is_sequence_ && !is_single_ && !request_.shape);
  spec.ragged = is_ragged();
  field_ = schema.add(spec, "features");
  if (has_lengths_) {
    schema.add({.name = spec.name + "_lengths", .ragged = true, .selected = false}, "features");
  }
}

void FieldReader::settle_form(std::span<const Record> examples) {
  if (request_.is_exact) {
    const bool holds_files = request_.packed->is_raster() || request_.packed->is_string();
    type_ = holds_files                      ? ValueType::bytes
            : dtype_ && is_floating(*dtype_) ? ValueType::floats
                                             : ValueType::integers;
    is_single_ = request_.shape && request_.shape->empty();
    return;
  }
  const bool has_fallback = !request_.fallback.is_null();
  bool is_present = false;
  bool has_values = false;
  // The Object Detection API has a value for each object under these keys.
  is_single_ = request_.keys.front().find("image/object/") == std::string::npos;
  if (request_.arrays.encoding != ArrayEncoding::none) type_ = ValueType::bytes;
  for (const Record& record : examples) {
    const Feature* feature = find_in(record);
    is_present |= feature != nullptr;
    if (feature == nullptr) {
      is_single_ &= !request_.may_be_missing || has_fallback;
      continue;
    }
    const FeatureValues values = values_of(*feature);
    // Some writers give every empty list one type.
    if (type_ == ValueType::none || (values.size() > 0 && !has_values)) type_ = values.type;
    has_values |= values.size() > 0;
    is_sequence_ |= values.is_sequence;
    const auto is_one = [](int64_t size) { return size == 1; };
    is_single_ &= values.is_sequence ? std::ranges::all_of(values.step_sizes, is_one)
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

// A tar member says by its name that it is an array. A string does so only beside a dtype.
void FieldReader::detect_npy(std::span<const Record> examples) {
  EncodedArrays& arrays = request_.arrays;
  const bool wants_file = request_.kind && traits_of(*request_.kind).is_string;
  if (request_.is_exact || wants_file || arrays.encoding != ArrayEncoding::none) return;
  for (const Record& record : examples) {
    const Feature* feature = find_in(record);
    const FeatureValues values = feature != nullptr ? values_of(*feature) : FeatureValues();
    if (values.strings.empty()) continue;
    const std::string_view key = feature->key;
    const bool is_named = feature->encoding == Feature::Encoding::file &&
                          (key.ends_with("npy") || key.ends_with("npy.gz"));
    if (request_.dtype && starts_as_npy(values.strings.front())) {
      arrays.encoding = ArrayEncoding::npy;
    } else if (!is_named) {
      return;
    }
    arrays.is_sequence = is_sequence_ || values.size() > 1 || request_.keys.front().ends_with('*');
    try {
      const Tensor first = array_from_npy(values.strings.front(), request_.dtype);
      arrays.encoding = ArrayEncoding::npy;
      arrays.shape.assign(first.shape.begin(), first.shape.end());
      dtype_ = dtype_.value_or(first.dtype);
      return;
    } catch (const Error&) {
      // It is damaged, or holds objects. If all are so, the field is their bytes.
      arrays.is_sequence = false;
    }
  }
}

void FieldReader::take_fallback() {
  if (request_.fallback.is_null()) return;
  List items;
  flatten_into(request_.fallback, items);
  const auto any_is = [&](auto is_of_type) {
    return std::ranges::any_of(items,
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
  fallback_.is_default = true;
  if (request_.arrays.encoding != ArrayEncoding::none && !any_is(&Value::text)) {
    fallback_.type = any_is(&Value::real) ? ValueType::floats : ValueType::integers;
  }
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
