#pragma once

#include <optional>
#include <string>

#include "sample/inference.h"
#include "stoker/value.h"

namespace stoker {

// One column of a table, with a cell for each sample. The cells are all text, all numbers, all
// nested lists of numbers, or all tensors.
class TableColumn {
 public:
  // With no `dtype`, whole numbers are int64, other numbers and lists are float32, and tensors are
  // bytes. With a `class_count`, each cell lists the classes that its multi-hot vector marks.
  TableColumn(std::string name, Value cells, std::optional<DType> dtype,
              std::optional<int64_t> class_count);

  FieldExample example() const;
  bool holds_text() const { return content_ == FieldExample::Content::text; }
  bool holds_numbers() const { return content_ == FieldExample::Content::numbers; }
  bool is_ragged() const { return is_ragged_; }
  FieldType type() const;

  const Value& cell(int64_t row) const { return (*cells_.list())[row]; }
  Tensor numbers(int64_t row) const;

  // Every row's number, if each is one number. A stated float32 comes as the float64 that was
  // written, so that a filter on `score >= 0.7` keeps a score of 0.7.
  std::optional<Tensor> all_numbers() const;

  uint64_t fingerprint(uint64_t seed) const;

 private:
  void find_shape();
  Shape shape_of(const Value& cell) const;
  void write(const Value& cell, const Shape& shape, int axis, std::byte*& target) const;

  std::string name_;
  Value cells_;
  FieldExample::Content content_ = FieldExample::Content::numbers;
  DType dtype_ = DType::float32;
  bool has_stated_type_;
  std::optional<int64_t> class_count_;
  Shape shape_;  // of the first cell that is not empty
  bool is_ragged_ = false;
};

}  // namespace stoker
