#pragma once

#include <span>
#include <string>
#include <vector>

#include "record/fields/decode_choices.h"
#include "record/fields/field_request.h"
#include "record/format/record.h"
#include "sample/inference.h"
#include "sample/sample.h"

namespace stoker {

// The label of a sample that has none, as in the test splits of TensorFlow Datasets.
inline constexpr int64_t kUnlabelledRecord = -1;

// Turns one feature of each record into a field. A list of strings, or a sequence whose steps
// differ in length, is padded into an array, and a second field NAME_lengths tells how.
class FieldReader {
 public:
  // `examples` are records that show the forms which the source's features take.
  FieldReader(FieldRequest request, std::span<const Record> examples);

  // What the inference of kinds needs to know.
  FieldExample example_in(std::span<const Record> examples) const;

  // Completes the spec that was inferred, and adds its fields to `schema`.
  void bind(FieldSpec spec, const DecodeChoices& decode, Schema& schema);

  const FieldRequest& request() const { return request_; }
  size_t field() const { return field_; }
  bool is_wanted(const std::vector<bool>& wanted) const {
    return wanted[field_] || (has_lengths_ && wanted[field_ + 1]);
  }

  // The type of a field that is one number in the examples.
  std::optional<DType> scalar_type() const;

  // Errors do not name the record. `values` is only memory to work in.
  void read(const Record& record, FeatureValues& values, std::span<Field> fields) const;

 private:
  // In field_form.cpp.
  void settle_form(std::span<const Record> examples);
  void detect_npy(std::span<const Record> examples);
  void take_fallback();
  FieldSpec completed(FieldSpec spec) const;
  bool is_ragged() const;

  // In field_reader.cpp.
  const Feature* find_in(const Record& record) const;
  void find_values(const Record& record, FeatureValues& values) const;
  void parse_labels(FeatureValues& values) const;
  void check_labels(std::span<int64_t> labels) const;
  Shape shape_for(int64_t count, const FeatureValues& values) const;
  void read_numbers(const FeatureValues& values, std::span<Field> fields) const;
  void read_strings(const FeatureValues& values, std::span<Field> fields) const;
  void read_raw(const FeatureValues& values, Field& field) const;
  bool holds_raw_arrays() const;

  // In field_arrays.cpp, for strings that each hold an array.
  ArrayEncoding encoding_of(const FeatureValues& values) const;
  Tensor read_arrays(const Record& record, const FeatureValues& values) const;
  Tensor decode_array(FileBytes string, ArrayEncoding encoding,
                      std::span<const int64_t> shape) const;

  FieldRequest request_;
  FeatureValues fallback_;
  ClassIndex label_of_class_;
  ValueType type_ = ValueType::none;
  std::optional<DType> dtype_;  // as requested, or as the first NPY file has it
  DecodeOptions array_decode_;  // for image files that the engine does not decode itself
  FieldKind kind_ = FieldKind::array;
  bool is_label_ = false;
  bool is_sequence_ = false;
  bool is_single_ = true;  // one value in each record, or in each step of a sequence
  size_t field_ = 0;
  bool has_lengths_ = false;  // in the next field
};

inline constexpr size_t kMostKeysShown = 200;

// The keys that the records have, sorted.
std::vector<std::string> keys_of(std::span<const Record> records);

}  // namespace stoker
