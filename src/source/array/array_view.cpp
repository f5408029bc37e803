#include "source/array/array_view.h"

#include <algorithm>

#include "base/fail.h"
#include "base/params/argument.h"
#include "storage/file.h"
#include "storage/patterns.h"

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

Handle ArrayOpener::holder_of(const Value& given) const {
  if (given.handle() != nullptr) return *given.handle();
  if (given["file"].text() == nullptr) {
    fail(ErrorKind::argument_type, "expected an array or the path of one; got {}.",
         given.to_string());
  }
  if (!array_file_opener()) {
    fail(ErrorKind::usage, "{}: files of arrays open from Python only; pass a Tensor.",
         *given["file"].text());
  }
  const Dict options{{"storage_options", options_.storage_options}, {"timeout", options_.timeout}};
  return *array_file_opener()->call({given, options}).handle();
}

void ArrayOpener::fetch_from(const Value& place, ArrayView& view) {
  const std::string& path = *place["file"].text();
  StoragePointer& storage = by_protocol_[is_url(path) ? path.substr(0, path.find("://")) : ""];
  if (!storage) storage = open_storage(path, options_);
  FileEntry file = require_files(*storage, {path}).front();
  if (file.size != *place["file_size"].integer()) {
    fail(ErrorKind::read, "{}: the file changed while it was being opened.", path);
  }
  view.fetched = std::make_shared<FetchedRows>(view.values, storage, std::move(file),
                                               *place["offset"].integer(), cache_);
  access_ = std::max(access_, storage->is_remote() ? Access::remote : Access::local);
}

ArrayView ArrayOpener::borrow(const Value& given, bool text_is_classes) {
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
  if (!place["file_size"].is_null()) {
    fetch_from(place, view);
  } else if (const std::string* path = place["file"].text()) {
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

uint64_t ArrayView::fingerprint(uint64_t seed) const {
  return fetched ? fetched->fingerprint(seed) : values.fingerprint(seed);
}

Tensor ArrayView::row(int64_t index) const {
  if (fetched) {
    Tensor one = fetched->rows(index, 1);
    one.shape = one.shape.without_leading();
    return one;
  }
  if (!items) return values.row(index);
  const int64_t* entry = items->as<int64_t>() + index * items->shape[1];
  Tensor item{values.dtype, {}, const_cast<std::byte*>(memory_at(entry[0])), nullptr};
  for (int64_t axis = 1; axis < items->shape[1]; ++axis) item.shape.push_back(entry[axis]);
  return item;
}

}  // namespace stoker
