#include "stoker/value.h"

#include <algorithm>

#include "base/fail.h"
#include "base/lists.h"
#include "base/text.h"

namespace stoker {
namespace {

template <class T, class Content>
const T* shared_content(const Content& content) {
  const auto* held = std::get_if<std::shared_ptr<const T>>(&content);
  return held != nullptr ? held->get() : nullptr;
}

bool same_values(const Tensor& a, const Tensor& b) {
  return a.dtype == b.dtype && a.shape == b.shape &&
         (a.data == b.data || std::equal(a.bytes().begin(), a.bytes().end(), b.bytes().begin()));
}

}  // namespace

Value::Value() = default;
Value::Value(bool flag) : content_(flag) {}
Value::Value(int64_t integer) : content_(integer) {}
Value::Value(double number) : content_(number) {}
Value::Value(std::string text) : content_(std::make_shared<const std::string>(std::move(text))) {}
Value::Value(const char* text) : Value(std::string(text)) {}
Value::Value(List items) : content_(std::make_shared<const List>(std::move(items))) {}
Value::Value(Dict entries) : content_(std::make_shared<const Dict>(std::move(entries))) {}
Value::Value(Tensor tensor) : content_(std::make_shared<const Tensor>(std::move(tensor))) {}
Value::Value(Handle object) : content_(std::move(object)) {}
Value::Value(const Value&) = default;
Value::Value(Value&&) noexcept = default;
Value& Value::operator=(const Value&) = default;
Value& Value::operator=(Value&&) noexcept = default;
Value::~Value() = default;

const bool* Value::flag() const { return std::get_if<bool>(&content_); }
const int64_t* Value::integer() const { return std::get_if<int64_t>(&content_); }
const double* Value::real() const { return std::get_if<double>(&content_); }
const std::string* Value::text() const { return shared_content<std::string>(content_); }
const List* Value::list() const { return shared_content<List>(content_); }
const Dict* Value::dict() const { return shared_content<Dict>(content_); }
const Tensor* Value::tensor() const { return shared_content<Tensor>(content_); }
const Handle* Value::handle() const { return std::get_if<Handle>(&content_); }
bool Value::is_null() const { return std::holds_alternative<std::monostate>(content_); }

const Value& Value::operator[](std::string_view key) const {
  static const Value kNull;
  if (dict() == nullptr) return kNull;
  for (const auto& [name, value] : *dict()) {
    if (name == key) return value;
  }
  return kNull;
}

std::string Value::to_string() const {
  if (is_null()) return "None";
  if (flag() != nullptr) return *flag() ? "True" : "False";
  if (integer() != nullptr) return std::to_string(*integer());
  if (real() != nullptr) return fmt::format("{}", *real());
  if (text() != nullptr) return fmt::format("'{}'", *text());
  if (handle() != nullptr) return (*handle())->name();
  if (tensor() != nullptr) {
    return fmt::format("<{} array {}>", name_of(tensor()->dtype), tensor()->shape.to_string());
  }
  if (list() != nullptr) return "[" + join(mapped(*list(), &Value::to_string)) + "]";
  std::vector<std::string> parts;
  for (const auto& [name, value] : *dict()) {
    const bool is_secret = name == "storage_options" && !value.is_null();
    parts.push_back(fmt::format("'{}': {}", name, is_secret ? "..." : value.to_string()));
  }
  return "{" + join(parts) + "}";
}

bool Value::operator==(const Value& other) const {
  if (content_.index() != other.content_.index()) return false;
  if (text() != nullptr) return *text() == *other.text();
  if (list() != nullptr) return *list() == *other.list();
  if (dict() != nullptr) return *dict() == *other.dict();
  if (tensor() != nullptr) return same_values(*tensor(), *other.tensor());
  if (handle() != nullptr) return (*handle())->equals(**other.handle());
  return content_ == other.content_;
}

}  // namespace stoker
