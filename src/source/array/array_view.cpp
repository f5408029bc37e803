#include "source/array/array_view.h"

#include <algorithm>

#include "base/fail.h"
#include "base/params/argument.h"
#include "storage/file.h"

namespace stoker {
namespace {

// Never destroyed, since the host may be gone by then.
Handle& array_file_opener() {
  static auto* opener = new Handle();
  return *opener;
}

const std::byte* memory_at(int64_t address) {
  return reinterpret_cast<const std::byte*>(address);  // NOLINT(performance-no-int-to-ptr)
}

Handle holder_of(const Value& given) {
  if (given.handle() != nullptr) return *given.handle();
  if (given["file"].text() == nullptr) {
    fail(ErrorKind::argument_type, "expected an array or the path of one; got {}.",
         given.to_string());
  }
  if (!array_file_opener()) {
    fail(ErrorKind::usage, "{}: files of arrays open from Python only; pass a Tensor.",
         *given["file"].text());
  }
  return *array_file_opener()->call({given}).handle();
}

std::vector<std::string> names_in(const Value& list) {
  std::vector<std::string> names;
  if (!list.is_null()) Argument<std::vector<std::string>>::parse(list, names);
  return names;
}

void map_file(const std::string& path, int64_t offset, StridedArray& array) {
  const Tensor file = File(path).map();
  if (file.shape[0] - offset < array.rows() * array.row_bytes()) {
    fail(ErrorKind::read, "{}: the file changed while it was being opened.", path);
  }
  array.data = file.data + offset;
  array.owner = file.owner;
  array.guard_as_mapped(path);
}

}  // namespace

void set_array_file_opener(Handle opener) { array_file_opener() = std::move(opener); }

ArrayView ArrayView::borrow(const Value& given, bool text_is_classes) {
  ArrayView view;
  StridedArray& values = view.values;
  if (given.tensor() != nullptr) {
    values = StridedArray::of(*given.tensor());
    return view;
  }
  const Handle holder = holder_of(given);
  const Value place = holder->call({text_is_classes});
  if (!Argument<DType>::parse(place["dtype"], values.dtype)) {
    fail(ErrorKind::argument_type, "stoker takes no arrays of type {}.",
         place["dtype"].to_string());
  }
  values.owner = holder;
  view.classes = names_in(place["classes"]);
  view.columns = names_in(place["columns"]);
  Argument<std::string>::parse(place["content"], view.content);
  if (const Tensor* table = place["items"].tensor()) {
    view.read_table(*table);
    return view;
  }
  for (const Value& extent : *place["shape"].list()) values.shape.push_back(*extent.integer());
  std::ranges::transform(*place["strides"].list(), values.strides.begin(),
                         [](const Value& stride) { return *stride.integer(); });
  values.is_swapped = *place["swapped"].flag();
  if (const std::string* path = place["file"].text()) {
    map_file(*path, *place["offset"].integer(), values);
  } else {
    values.data = memory_at(*place["address"].integer());
    if (const std::string* mapped = place["mapped"].text()) values.guard_as_mapped(*mapped);
  }
  return view;
}

void ArrayView::read_table(const Tensor& table) {
  items = table;
  const int64_t count = table.shape[0];
  const int64_t width = table.shape[1];
  values.shape = {count};
  for (int axis = 1; axis < width; ++axis) {
    const int64_t* extents = table.as<int64_t>() + axis;
    int64_t largest = 0;
    for (int64_t i = 0; i < count; ++i) {
      largest = std::max(largest, extents[i * width]);
      is_ragged_ |= extents[i * width] != extents[0];
    }
    values.shape.push_back(largest);
  }
}

Tensor ArrayView::row(int64_t index) const {
  if (!items) return values.row(index);
  const int64_t* entry = items->as<int64_t>() + index * items->shape[1];
  Tensor item{values.dtype, {}, const_cast<std::byte*>(memory_at(entry[0])), nullptr};
  for (int64_t axis = 1; axis < items->shape[1]; ++axis) item.shape.push_back(entry[axis]);
  return item;
}

}  // namespace stoker
