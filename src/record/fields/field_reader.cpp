#include "record/fields/field_reader.h"

#include <algorithm>
#include <charconv>
#include <cstring>

#include "base/fail.h"
#include "base/text.h"
#include "record/fields/stored_arrays.h"
#include "record/format/example.h"

namespace stoker {
namespace {

// Padding may make an array far larger than the record that it comes from.
constexpr int64_t kMostPaddedElements = int64_t{1} << 28;

Tensor zeros(DType dtype, const Shape& shape) {
  double elements = 1;
  for (const int64_t extent : shape) elements *= static_cast<double>(extent);
  if (elements > kMostPaddedElements) {
    fail(ErrorKind::decode, "padding a feature would give it the shape {}; the limit is {} values.",
         shape.to_string(), with_commas(kMostPaddedElements));
  }
  Tensor tensor = Tensor::allocate(dtype, shape);
  if (elements > 0) std::memset(tensor.data, 0, tensor.size_in_bytes());
  return tensor;
}

int64_t longest_step(const FeatureValues& values) {
  const auto& sizes = values.step_sizes;
  return sizes.empty() ? 0 : *std::ranges::max_element(sizes);
}

std::string_view without_spaces(std::string_view text) {
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  const size_t begin = std::min(text.find_first_not_of(" \t\r\n"), text.size());
  return text.substr(begin, text.find_last_not_of(" \t\r\n") + 1 - begin);
}

bool fits_wildcard(const Feature& feature, std::string_view key) {
  return feature.encoding == Feature::Encoding::file && key.ends_with('*') &&
         feature.key.starts_with(key.substr(0, key.size() - 1));
}

}  // namespace

std::optional<DType> FieldReader::scalar_type() const {
  if (!is_single_ || is_sequence_ || traits_of(kind_).is_string || traits_of(kind_).is_raster) {
    return std::nullopt;
  }
  if (request_.arrays.encoding != ArrayEncoding::none) {
    return request_.arrays.shape.empty() && !request_.arrays.is_sequence ? dtype_ : std::nullopt;
  }
  if (type_ == ValueType::bytes && !is_label_) return std::nullopt;
  return dtype_.value_or(type_ == ValueType::floats ? DType::float32 : DType::int64);
}

bool FieldReader::holds_raw_arrays() const {
  return type_ == ValueType::bytes && request_.dtype && !is_label_ && !request_.is_exact &&
         request_.arrays.encoding == ArrayEncoding::none;
}

const Feature* FieldReader::find_in(const Record& record) const {
  for (const std::string& key : request_.keys) {
    if (const Feature* feature = record.find(key)) return feature;
    for (size_t i = 0; key.ends_with('*') && i < record.features.size(); ++i) {
      if (fits_wildcard(record.features[i], key)) return &record.features[i];
    }
  }
  return nullptr;
}

void FieldReader::read(const Record& record, FeatureValues& values, std::span<Field> fields) const {
  find_values(record, values);
  Field& field = fields[field_];
  if (encoding_of(values) != ArrayEncoding::none) {
    field.tensor = naming_errors([&] { return "'" + request_.keys.front() + "'"; },
                                 [&] { return read_arrays(record, values); });
    Tensor& array = field.tensor;
    if (request_.shape && !request_.is_exact)
      array.shape = shape_for(array.shape.elements(), values);
    if (is_label_ && array.dtype > DType::boolean && array.dtype <= DType::int64) {
      const Tensor labels = cast_to(DType::int64, array);
      check_labels({labels.as<int64_t>(), static_cast<size_t>(labels.shape.elements())});
      array = cast_to(array.dtype, labels);
    }
    return;
  }
  if (is_label_) parse_labels(values);
  if (type_ != ValueType::bytes || is_label_ || values.size() > std::ssize(values.strings)) {
    return read_numbers(values, fields);
  }
  if (holds_raw_arrays()) return read_raw(values, field);
  if (has_lengths_) return read_strings(values, fields);
  const bool is_raster = traits_of(kind_).is_raster;
  const bool may_be_several = kind_ == FieldKind::clip || kind_ == FieldKind::mask;
  if ((values.size() == 0 && is_raster) || (values.size() > 1 && !may_be_several)) {
    fail(ErrorKind::decode, "'{}' has {} values; expected one {}.", request_.keys.front(),
         values.size(), is_raster ? "image file" : "string");
  }
  if (!is_raster)
    field.tensor = record.tensor_of(values.size() > 0 ? values.strings.front() : FileBytes());
  for (size_t i = 0; is_raster && i < values.strings.size(); ++i) {
    field.add_file(record.tensor_of(values.strings[i]));
  }
}

void FieldReader::find_values(const Record& record, FeatureValues& values) const {
  const Feature* feature = find_in(record);
  values.clear();
  if (feature != nullptr && fits_wildcard(*feature, request_.keys.front())) {
    for (const Feature& each : record.features) {
      if (fits_wildcard(each, request_.keys.front())) append_values(each, values);
    }
  } else if (feature != nullptr) {
    append_values(*feature, values);
  }
  if (values.size() == 0 && !request_.fallback.is_null()) {
    values = fallback_;
    return;
  }
  const bool is_list = (is_sequence_ || !is_single_) && !request_.is_exact;
  if (feature == nullptr && !is_list && !(request_.may_be_missing && traits_of(kind_).is_string)) {
    fail(ErrorKind::decode, "it has no '{}', only {}. defaults= can stand in for a missing one.",
         request_.keys.size() > 1 ? request_.name : request_.keys.front(),
         join(keys_of({&record, 1})));
  }
  if (values.size() > 0 && values.type != type_ &&
      (!request_.is_exact || values.type != ValueType::bytes)) {
    fail(ErrorKind::decode, "'{}' holds {} here, but {} in the first records.", feature->key,
         name_of(values.type), name_of(type_));
  }
  if (is_sequence_ && !values.is_sequence) values.step_sizes.assign(values.size(), 1);
}

void FieldReader::parse_labels(FeatureValues& values) const {
  if (values.type == ValueType::floats) return;
  for (const FileBytes string : values.strings) {
    const std::string_view text = without_spaces(as_text(string));
    int64_t label = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), label);
    // A column of floats, as pandas makes of one with gaps, gives "3.0".
    const std::string_view rest = text.substr(end - text.data());
    const bool is_number =
        error == std::errc() &&
        (rest.empty() || (rest.starts_with(".0") && rest.find_first_not_of('0', 1) == rest.npos));
    // In a tar file a number is a class's position, even where the classes are named by numbers.
    const bool is_position = is_number && request_.keys.front().ends_with("cls");
    if (const auto named = is_position ? std::nullopt : label_of_class_.find(text)) {
      label = *named + request_.label_offset;
    } else if (!is_number) {
      fail(ErrorKind::shape, "the label is '{:.80}', which is not a whole number{}.", text,
           request_.classes.empty() ? "; to read class names, list them in classes="
                                    : " or one of the classes");
    }
    values.integers.push_back(label);
  }
  values.strings.clear();
  values.type = ValueType::integers;
  if (!values.is_default) check_labels(values.integers);
}

// A label out of range is a mistake in the arguments, which on_error must not hide.
void FieldReader::check_labels(std::span<int64_t> labels) const {
  const int64_t offset = request_.label_offset;
  const int64_t count = request_.class_count;
  if (request_.is_exact && offset == 0 && count == 0) return;
  for (int64_t& label : labels) {
    if (label == kUnlabelledRecord) continue;
    if (label >= offset && (count == 0 || label - offset < count)) {
      label -= offset;
      continue;
    }
    fail(ErrorKind::shape, "the label is {}, but labels must be {}. {}", label,
         count == 0 ? fmt::format("at least {}", offset)
                    : fmt::format("from {} to {}", offset, offset + count - 1),
         label < 0     ? "Only -1 marks a sample with no label; kinds={'label': 'array'} reads any."
         : offset == 0 ? "If they start at 1, pass label_offset=1."
                       : "Check label_offset= and classes=.");
  }
}

Shape FieldReader::shape_for(int64_t count, const FeatureValues& values) const {
  Shape shape;
  if (is_single_ && count == 1 && !is_sequence_ && !holds_raw_arrays()) return shape;
  if (is_sequence_) shape.push_back(std::ssize(values.step_sizes));
  int open_axis = -1;
  for (const int64_t extent : request_.shape.value_or(
           is_single_ && !holds_raw_arrays() ? std::vector<int64_t>() : std::vector<int64_t>{-1})) {
    if (extent < 0) open_axis = shape.rank();
    shape.push_back(extent < 0 ? 1 : extent);
  }
  const int64_t fixed = shape.elements();
  if (open_axis >= 0) shape[open_axis] = fixed > 0 ? count / fixed : 0;
  const bool has_even_steps = longest_step(values) * std::ssize(values.step_sizes) == values.size();
  if (shape.elements() == count && (!is_sequence_ || has_even_steps)) return shape;
  if (request_.shape) {
    fail(ErrorKind::decode, "'{}' has {} values, which do not fit its shape {}.",
         request_.keys.front(), count,
         Value(List(request_.shape->begin(), request_.shape->end())).to_string());
  }
  fail(ErrorKind::decode,
       "'{0}' has {1} values{2}, where the first records have one. To read it as a list, pass "
       "features={{'{3}': {{'key': '{0}', 'shape': [-1]}}}}.",
       request_.keys.front(), is_sequence_ ? longest_step(values) : count,
       is_sequence_ ? " in a step" : "", request_.name);
}

void FieldReader::read_numbers(const FeatureValues& values, std::span<Field> fields) const {
  if (!values.strings.empty()) {
    fail(ErrorKind::decode, "'{}' holds bytes that are no array.", request_.keys.front());
  }
  const bool is_real = values.size() > 0 ? !values.floats.empty() : type_ == ValueType::floats;
  const DType dtype = dtype_.value_or(is_real ? DType::float32 : DType::int64);
  if (!is_castable(dtype)) {
    fail(ErrorKind::argument, "'{}' cannot be read as {}; use ops.Cast.", request_.name,
         name_of(dtype));
  }
  const auto store = [&](int64_t first, int64_t count, std::byte* out) {
    if (is_real) return store_numbers(std::span(values.floats).subspan(first, count), dtype, out);
    store_numbers(std::span(values.integers).subspan(first, count), dtype, out);
  };
  Field& field = fields[field_];
  if (!has_lengths_) {
    const Shape shape = shape_for(values.size(), values);
    field.tensor = shape.rank() == 0 ? Tensor{dtype, shape, field.scalar.data(), nullptr}
                                     : Tensor::allocate(dtype, shape);
    return store(0, values.size(), field.tensor.data);
  }
  const int64_t steps = std::ssize(values.step_sizes);
  field.tensor = zeros(dtype, {steps, longest_step(values)});
  const Tensor& lengths = fields[field_ + 1].tensor = zeros(DType::int64, {steps});
  for (int64_t step = 0, first = 0; step < steps; first += values.step_sizes[step++]) {
    lengths.as<int64_t>()[step] = values.step_sizes[step];
    store(first, values.step_sizes[step], field.tensor.row(step).data);
  }
}

void FieldReader::read_strings(const FeatureValues& values, std::span<Field> fields) const {
  const bool is_nested = is_sequence_ && !is_single_;
  const int64_t width = is_nested ? longest_step(values) : 1;
  Shape shape = is_nested ? Shape{std::ssize(values.step_sizes), width} : Shape{values.size()};
  const Tensor& lengths = fields[field_ + 1].tensor = zeros(DType::int64, shape);
  int64_t longest = 0;
  for (const FileBytes string : values.strings)
    longest = std::max<int64_t>(longest, std::ssize(string));
  shape.push_back(longest);
  const Tensor& letters = fields[field_].tensor = zeros(DType::uint8, shape);
  auto string = values.strings.begin();
  for (int64_t row = 0; row < shape[0]; ++row) {
    for (int64_t i = 0; i < (is_nested ? values.step_sizes[row] : 1); ++i, ++string) {
      lengths.as<int64_t>()[row * width + i] = std::ssize(*string);
      std::copy(string->begin(), string->end(),
                letters.as<uint8_t>() + (row * width + i) * longest);
    }
  }
}

void FieldReader::read_raw(const FeatureValues& values, Field& field) const {
  int64_t bytes = 0;
  for (const FileBytes string : values.strings) bytes += std::ssize(string);
  const auto width = static_cast<int64_t>(size_of(*request_.dtype));
  if (bytes % width != 0) {
    fail(ErrorKind::decode, "'{}' has {} bytes, which is not a whole number of {} values.",
         request_.keys.front(), bytes, name_of(*request_.dtype));
  }
  field.tensor = Tensor::allocate(*request_.dtype, shape_for(bytes / width, values));
  auto* out = field.tensor.as<uint8_t>();
  for (const FileBytes string : values.strings) out = std::copy(string.begin(), string.end(), out);
}

}  // namespace stoker
