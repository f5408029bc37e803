#include "source/table_column.h"

#include <algorithm>
#include <bit>

#include "base/elements.h"
#include "base/fail.h"
#include "base/hash.h"
#include "base/random.h"
#include "base/system/thread_context.h"
#include "base/text.h"

namespace stoker {
namespace {

bool is_one_number(const Value& cell) {
  return cell.integer() != nullptr || cell.real() != nullptr || cell.flag() != nullptr;
}

// False if the type cannot hold the cell.
bool store_cell(const Value& cell, DType dtype, std::byte* target) {
  if (!is_one_number(cell) || (cell.real() != nullptr && !is_floating(dtype))) return false;
  if (dtype >= DType::complex64) return false;
  store_element(cell, dtype, target);
  return true;
}

uint64_t hash_cell(const Value& cell, uint64_t seed) {
  if (cell.text() != nullptr) return hash_text(*cell.text(), seed);
  if (cell.integer() != nullptr) return make_key(seed, *cell.integer());
  if (cell.flag() != nullptr) return make_key(seed, *cell.flag() ? 1 : 0);
  if (const Tensor* tensor = cell.tensor()) {
    return hash_text(tensor->text(), seed);
  }
  if (cell.list() == nullptr) return make_key(seed, std::bit_cast<uint64_t>(number_in(cell)));
  for (size_t i = 0; i < cell.list()->size(); ++i) {
    check_interrupt_at(i);
    seed = hash_cell((*cell.list())[i], seed);
  }
  return make_key(seed, cell.list()->size());
}

}  // namespace

TableColumn::TableColumn(std::string name, Value cells, std::optional<DType> dtype,
                         std::optional<int64_t> class_count)
    : name_(std::move(name)),
      cells_(std::move(cells)),
      has_stated_type_(dtype.has_value()),
      class_count_(class_count) {
  const List& all = *cells_.list();
  const auto is_text = [](const Value& cell) { return cell.text() != nullptr; };
  const auto is_tensor = [](const Value& cell) { return cell.tensor() != nullptr; };
  const auto is_whole = [](const Value& cell) { return cell.integer() != nullptr; };
  if (std::ranges::all_of(all, is_text)) {
    content_ = FieldExample::Content::text;
  } else if (!dtype && std::ranges::all_of(all, is_tensor)) {
    content_ = FieldExample::Content::bytes;
  } else if (class_count_) {
    shape_ = {*class_count_};
  } else {
    const bool are_whole = !dtype && std::ranges::all_of(all, is_whole);
    dtype_ = dtype.value_or(are_whole ? DType::int64 : DType::float32);
    find_shape();
  }
}

void TableColumn::find_shape() {
  const List& all = *cells_.list();
  if (is_one_number(all.front())) return;
  const auto filled = std::ranges::find_if(
      all, [](const Value& cell) { return cell.list() == nullptr || !cell.list()->empty(); });
  shape_ = shape_of(filled != all.end() ? *filled : all.front());
  for (size_t i = 0; i < all.size() && !is_ragged_; ++i) {
    check_interrupt_at(i);
    is_ragged_ = shape_of(all[i]) != shape_;
  }
}

// An empty list takes its other axes from the column, so that no boxes have the shape (0, 4).
Shape TableColumn::shape_of(const Value& cell) const {
  if (cell.tensor() != nullptr) return cell.tensor()->shape;
  Shape shape;
  for (const List* list = cell.list(); list != nullptr;
       list = list->empty() ? nullptr : list->front().list()) {
    shape.push_back(std::ssize(*list));
  }
  while (shape.elements() == 0 && shape.rank() < shape_.rank()) {
    shape.push_back(shape_[shape.rank()]);
  }
  return shape;
}

FieldExample TableColumn::example() const {
  if (holds_text()) return {name_, content_};
  if (!holds_numbers()) return FieldExample::of_bytes(name_, cell(0).tensor()->bytes());
  return {name_, content_, {dtype_, shape_}};
}

FieldType TableColumn::type() const {
  Shape shape = shape_;
  for (int axis = 0; is_ragged_ && axis < shape.rank(); ++axis) shape[axis] = FieldType::kUnknown;
  return {dtype_, shape};
}

Tensor TableColumn::numbers(int64_t row) const {
  const Value& given = cell(row);
  if (given.tensor() != nullptr) {  // the engine's ops may write to it
    return Tensor::copy_of(given.tensor()->dtype, given.tensor()->shape, given.tensor()->data);
  }
  Tensor tensor = Tensor::allocate(dtype_, is_ragged_ ? shape_of(given) : shape_);
  if (!class_count_) {
    std::byte* target = tensor.data;
    write(given, tensor.shape, 0, target);
    return tensor;
  }
  std::fill_n(tensor.as<float>(), *class_count_, 0.0F);
  for (const Value& item : items_of(given)) {
    const int64_t* label = item.integer();
    if (label == nullptr || *label < 0 || *label >= *class_count_) {
      fail(ErrorKind::argument, "table: row {} lists {}, which is not among the {} classes.",
           with_commas(row), item.to_string(), *class_count_);
    }
    tensor.as<float>()[*label] = 1;
  }
  return tensor;
}

void TableColumn::write(const Value& cell, const Shape& shape, int axis, std::byte*& target) const {
  if (axis == shape.rank() && store_cell(cell, dtype_, target)) {
    target += size_of(dtype_);
    return;
  }
  if (axis == shape.rank() || cell.list() == nullptr || std::ssize(*cell.list()) != shape[axis]) {
    fail(ErrorKind::shape, "table: the column '{}' holds {} of shape {}, but has {:.60}.", name_,
         name_of(dtype_), shape.to_string(), cell.to_string());
  }
  for (const Value& item : *cell.list()) write(item, shape, axis + 1, target);
}

std::optional<Tensor> TableColumn::all_numbers() const {
  if (!holds_numbers() || shape_.rank() > 0) return std::nullopt;
  const List& all = *cells_.list();
  const DType dtype = has_stated_type_ && dtype_ == DType::float32 ? DType::float64 : dtype_;
  Tensor tensor = Tensor::allocate(dtype, {std::ssize(all)});
  for (size_t i = 0; i < all.size(); ++i) {
    check_interrupt_at(i);
    if (!store_cell(all[i], dtype, tensor.data + i * size_of(dtype))) return std::nullopt;
  }
  return tensor;
}

uint64_t TableColumn::fingerprint(uint64_t seed) const {
  return hash_cell(cells_, hash_text(name_, seed));
}

}  // namespace stoker
