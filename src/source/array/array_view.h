// How a source gets at an array without copying it. The argument is one of
//
//   a Tensor
//   a HostObject that, called with whether text stands for classes, says where its array lies
//   {"file": PATH, ...}, which the host's opener turns into such an object
//
// The object answers with {"dtype", "shape", "strides", "swapped"} and either "address" or "file"
// and "offset"; or for a list of arrays with {"dtype", "items"}, a table of each one's address and
// shape. It may add "classes", the names of its "columns", and "content": "text" or "bytes";
// and beside an address, the file that is "mapped" there. A file that cannot be mapped comes with
// its "file_size", and its rows are fetched when they are needed.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/memory/strided.h"
#include "source/array/fetched_rows.h"
#include "source/source.h"
#include "stoker/value.h"

namespace stoker {

struct ArrayView {
  StridedArray values;          // for a list, only its type, its owner and the largest shape
  std::optional<Tensor> items;  // a list's table
  std::shared_ptr<const FetchedRows> fetched;  // If this is set, `values` has no data.
  std::vector<std::string> classes;
  std::vector<std::string> columns;
  std::string content;

  // One sample. It does not own its memory unless it had to be copied.
  Tensor row(int64_t index) const;
  bool is_ragged() const { return is_ragged_; }
  uint64_t fingerprint(uint64_t seed) const;

 private:
  friend class ArrayOpener;

  void read_table(const Tensor& table);

  bool is_ragged_ = false;
};

// Opens the arrays of one source.
class ArrayOpener {
 public:
  explicit ArrayOpener(StorageOptions options) : options_(std::move(options)) {}

  ArrayView borrow(const Value& given, bool text_is_classes);

  // How the slowest of those arrays is read.
  Access access() const { return access_; }

 private:
  Handle holder_of(const Value& given) const;
  void fetch_from(const Value& place, ArrayView& view);

  StorageOptions options_;
  std::map<std::string, StoragePointer> by_protocol_;
  std::shared_ptr<BlockCache> cache_ = std::make_shared<BlockCache>();
  Access access_ = Access::memory;
};

// Set once, by the host.
void set_array_file_opener(Handle opener);

}  // namespace stoker
