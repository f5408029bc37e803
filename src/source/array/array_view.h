// How a source gets at an array without copying it. The argument is one of
//
//   a Tensor
//   a HostObject that, called with whether text stands for classes, says where its array lies
//   {"file": PATH, ...}, which the host's opener turns into such an object
//
// The object answers with {"dtype", "shape", "strides", "swapped"} and either "address" or "file"
// and "offset"; or for a list of arrays with {"dtype", "items"}, a table of each one's address and
// shape. It may add "classes", the names of its "columns", and "content": "text" or "bytes";
// and beside an address, the file that is "mapped" there.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/memory/strided.h"
#include "stoker/value.h"

namespace stoker {

struct ArrayView {
  StridedArray values;          // for a list, only its type, its owner and the largest shape
  std::optional<Tensor> items;  // a list's table
  std::vector<std::string> classes;
  std::vector<std::string> columns;
  std::string content;

  static ArrayView borrow(const Value& given, bool text_is_classes);

  // One sample. It does not own its memory unless it had to be copied.
  Tensor row(int64_t index) const;
  bool is_ragged() const { return is_ragged_; }

 private:
  void read_table(const Tensor& table);

  bool is_ragged_ = false;
};

// Set once, by the host.
void set_array_file_opener(Handle opener);

}  // namespace stoker
