#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "record/field_request.h"
#include "record/record.h"
#include "sample/inference.h"
#include "sample/sample.h"

namespace stoker {

// Turns one feature of each record into a field. A list of strings, or a sequence whose steps
// differ in length, is padded into an array, and a second field NAME_lengths tells how.
class FieldReader {
 public:
  // `examples` are the source's first records.
  FieldReader(FieldRequest request, std::span<const Record> examples);

  // What the inference of kinds needs to know.
  FieldExample example_in(std::span<const Record> examples) const;

  // Completes the spec that was inferred, and adds its fields to `schema`.
  void bind(FieldSpec spec, const DecodeOptions& decode, Schema& schema);

  const FieldRequest& request() const { return request_; }
  size_t field() const { return field_; }
  bool is_wanted(const std::vector<bool>& wanted) const {
    return wanted[field_] || (has_lengths_ && wanted[field_ + 1]);
  }

  // The type of a field that is one number in every sample.
  std::optional<DType> scalar_type() const;

  // Errors do not name the record. `values` is only memory to work in.
  void read(const Record& record, FeatureValues& values, std::span<Field> fields) const;

 private:
  const Feature* find_in(const Record& record) const;
  void settle_form(std::span<const Record> examples);
  void take_fallback();

  void find_values(const Record& record, FeatureValues& values) const;
  void number_the_labels(FeatureValues& values) const;
  Shape shape_for(int64_t count, const FeatureValues& values) const;
  void read_numbers(const FeatureValues& values, std::span<Field> fields) const;
  void read_strings(const FeatureValues& values, std::span<Field> fields) const;
  void read_raw(const FeatureValues& values, Field& field) const;
  bool holds_raw_arrays() const;

  FieldRequest request_;
  FeatureValues fallback_;
  std::map<std::string, int64_t, std::less<>> label_of_class_;
  ValueType type_ = ValueType::none;
  FieldKind kind_ = FieldKind::array;
  bool is_sequence_ = false;
  bool is_single_ = true;  // one value in each record, or in each step of a sequence
  size_t field_ = 0;
  bool has_lengths_ = false;  // in the next field
};

inline constexpr size_t kMostKeysShown = 200;

// The keys that the records have, sorted.
std::vector<std::string> keys_of(std::span<const Record> records);

// Whether the bytes start as an image file that stoker decodes.
bool looks_like_image(FileBytes bytes);

}  // namespace stoker
