#include "base/params/argument.h"

#include <cmath>

#include "base/elements.h"
#include "base/text.h"

namespace stoker {
namespace {

// Parses two items, or one that is used for both.
template <class T>
bool parse_pair(const Value& value, T& first, T& second) {
  const List items = items_of(value);
  return (items.size() == 1 || items.size() == 2) && Argument<T>::parse(items.front(), first) &&
         Argument<T>::parse(items.back(), second);
}

template <class T>
bool copy_if_held(const T* held, T& target) {
  if (held != nullptr) target = *held;
  return held != nullptr;
}

}  // namespace

List items_of(const Value& value) {
  if (value.list() != nullptr) return *value.list();
  if (value.tensor() == nullptr) return {value};
  const Tensor& tensor = *value.tensor();
  List items;
  if (tensor.shape.rank() > 1) {
    for (int64_t i = 0; i < tensor.shape[0]; ++i) items.emplace_back(tensor.row(i));
  } else {
    for (int64_t i = 0; i < tensor.shape.elements(); ++i) items.push_back(element_at(tensor, i));
  }
  return items;
}

std::string quote_choices(std::span<const std::string_view> choices) {
  auto quoted = mapped(
      choices, [](const std::string_view choice) { return "'" + std::string(choice) + "'"; });
  return join(quoted);
}

std::optional<size_t> find_choice(std::span<const std::string_view> choices, const Value& value) {
  for (size_t i = 0; value.text() != nullptr && i < choices.size(); ++i) {
    if (lower_case(choices[i]) == lower_case(*value.text())) return i;
  }
  return std::nullopt;
}

Value Argument<bool>::dump(const bool& source) { return source; }
bool Argument<bool>::parse(const Value& value, bool& target) {
  return copy_if_held(value.flag(), target);
}

Value Argument<int64_t>::dump(const int64_t& source) { return source; }
bool Argument<int64_t>::parse(const Value& value, int64_t& target) {
  if (copy_if_held(value.integer(), target)) return true;
  const double number = number_in(value);
  if (number != std::floor(number) || std::abs(number) > 0x1p53) return false;
  target = static_cast<int64_t>(number);
  return true;
}

Value Argument<int>::dump(const int& source) { return source; }
bool Argument<int>::parse(const Value& value, int& target) {
  int64_t wide = 0;
  if (!Argument<int64_t>::parse(value, wide) || !std::in_range<int>(wide)) return false;
  target = static_cast<int>(wide);
  return true;
}

Value Argument<double>::dump(const double& source) { return source; }
bool Argument<double>::parse(const Value& value, double& target) {
  target = number_in(value);
  return std::isfinite(target);
}

Value Argument<std::string>::dump(const std::string& source) { return source; }
bool Argument<std::string>::parse(const Value& value, std::string& target) {
  return copy_if_held(value.text(), target);
}

Value Argument<Size>::dump(const Size& source) { return List{source.height, source.width}; }
bool Argument<Size>::parse(const Value& value, Size& target) {
  return parse_pair(value, target.height, target.width);
}

Value Argument<Interval>::dump(const Interval& source) { return List{source.low, source.high}; }
bool Argument<Interval>::parse(const Value& value, Interval& target) {
  return parse_pair(value, target.low, target.high) && target.low <= target.high;
}

Value Argument<Tensor>::dump(const Tensor& source) { return source; }
bool Argument<Tensor>::parse(const Value& value, Tensor& target) {
  return copy_if_held(value.tensor(), target);
}

Value Argument<Handle>::dump(const Handle& source) { return source ? Value(source) : Value(); }
bool Argument<Handle>::parse(const Value& value, Handle& target) {
  return copy_if_held(value.handle(), target);
}

Value Argument<Value>::dump(const Value& source) { return source; }
bool Argument<Value>::parse(const Value& value, Value& target) {
  return copy_if_held(&value, target);
}

}  // namespace stoker
