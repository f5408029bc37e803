#include "record/format/example.h"

#include <bit>

#include "base/text.h"
#include "record/format/wire.h"

namespace stoker {
namespace {

// Features and FeatureLists are both a map in field 1.
void parse_feature_map(FileBytes map, Feature::Encoding encoding, std::vector<Feature>& features) {
  WireReader entries(map);
  for (WireField entry; entries.next(entry);) {
    if (!entry.is_message(1)) continue;
    Feature feature{.encoding = encoding};
    WireReader parts(entry.bytes);
    for (WireField part; parts.next(part);) {
      if (part.is_message(1)) feature.key = as_text(part.bytes);
      if (part.is_message(2)) feature.bytes = part.bytes;
    }
    features.push_back(feature);
  }
}

// Numbers may be packed or come one by one.
void append_listed(FileBytes list, FeatureValues& values) {
  WireReader items(list);
  for (WireField item; items.next(item);) {
    const bool is_delimited = item.type == WireType::delimited;
    if (item.number != 1) continue;
    if (values.type == ValueType::bytes && is_delimited) {
      values.strings.push_back(item.bytes);
    } else if (values.type == ValueType::integers && item.type == WireType::varint) {
      values.integers.push_back(static_cast<int64_t>(item.varint));
    } else if (values.type == ValueType::integers && is_delimited) {
      for (WireReader packed(item.bytes); !packed.at_end();) {
        values.integers.push_back(static_cast<int64_t>(packed.varint()));
      }
    } else if (values.type == ValueType::floats &&
               (is_delimited || item.type == WireType::fixed32)) {
      if (item.bytes.size() % 4 != 0) WireReader::refuse("a list of floats ends inside one");
      const size_t before = values.floats.size();
      values.floats.resize(before + item.bytes.size() / 4);
      for (size_t i = 0; i < item.bytes.size() / 4; ++i) {
        values.floats[before + i] = std::bit_cast<float>(little32(&item.bytes[4 * i]));
      }
    } else {
      WireReader::refuse("a list holds a value of another type");
    }
  }
}

void append_feature(FileBytes message, FeatureValues& values) {
  WireReader lists(message);
  for (WireField list; lists.next(list);) {
    if (list.type != WireType::delimited || list.number > 3) continue;
    const auto type = static_cast<ValueType>(list.number);
    if (type != values.type && values.size() > 0) {
      fail(ErrorKind::decode, "a feature holds both {} and {}.", name_of(values.type),
           name_of(type));
    }
    values.type = type;
    append_listed(list.bytes, values);
  }
}

std::string as_field(int number, std::string_view content) {
  std::string field(1, static_cast<char>(number << 3 | static_cast<int>(WireType::delimited)));
  append_delimited(field, content);
  return field;
}

std::string encode_feature(const Value& value) {
  std::string items;
  if (value.list() != nullptr) {
    for (const Value& item : *value.list()) items += as_field(1, as_text(item.tensor()->bytes()));
    return as_field(static_cast<int>(ValueType::bytes), items);
  }
  const Tensor& numbers = *value.tensor();
  const bool is_real = numbers.dtype == DType::float32;
  for (int64_t i = 0; i < numbers.shape.elements(); ++i) {
    if (is_real) {
      append_little(items, std::bit_cast<uint32_t>(numbers.as<float>()[i]), 4);
    } else {
      append_varint(items, static_cast<uint64_t>(numbers.as<int64_t>()[i]));
    }
  }
  return as_field(static_cast<int>(is_real ? ValueType::floats : ValueType::integers),
                  items.empty() ? items : as_field(1, items));
}

}  // namespace

void parse_example(FileBytes message, std::vector<Feature>& features) {
  WireReader fields(message);
  for (WireField field; fields.next(field);) {
    if (field.is_message(1)) parse_feature_map(field.bytes, Feature::Encoding::values, features);
    if (field.is_message(2)) parse_feature_map(field.bytes, Feature::Encoding::sequence, features);
  }
}

FeatureValues values_of(const Feature& feature) {
  FeatureValues values;
  append_values(feature, values);
  return values;
}

void append_values(const Feature& feature, FeatureValues& values) {
  if (feature.encoding == Feature::Encoding::file) {
    values.type = ValueType::bytes;
    return values.strings.push_back(feature.bytes);
  }
  values.is_sequence = feature.encoding == Feature::Encoding::sequence;
  if (!values.is_sequence) return append_feature(feature.bytes, values);
  WireReader steps(feature.bytes);
  for (WireField step; steps.next(step);) {
    if (!step.is_message(1)) continue;
    const int64_t before = values.size();
    append_feature(step.bytes, values);
    values.step_sizes.push_back(values.size() - before);
  }
}

std::string encode_example(const Dict& features) {
  std::string map;
  for (const auto& [key, value] : features) {
    map += as_field(1, as_field(1, key) + as_field(2, encode_feature(value)));
  }
  return as_field(1, map);
}

}  // namespace stoker
