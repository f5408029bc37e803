#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "stoker/export.h"
#include "stoker/tensor.h"

namespace stoker {

class Value;
class HostObject;
using List = std::vector<Value>;
using Dict = std::vector<std::pair<std::string, Value>>;  // keeps its order
using Handle = std::shared_ptr<const HostObject>;

// An immutable argument or description: what JSON can hold, plus tensors and host objects.
class STOKER_API Value {
 public:
  Value();
  Value(bool flag);
  Value(int64_t integer);
  Value(double number);
  Value(std::string text);
  Value(const char* text);
  Value(List items);
  Value(Dict entries);
  Value(Tensor tensor);
  Value(Handle object);
  template <std::integral T>
  Value(T integer) : Value(static_cast<int64_t>(integer)) {}

  Value(const Value&);
  Value(Value&&) noexcept;
  Value& operator=(const Value&);
  Value& operator=(Value&&) noexcept;
  ~Value();

  // Each gives null when the value holds something else.
  const bool* flag() const;
  const int64_t* integer() const;
  const double* real() const;
  const std::string* text() const;
  const List* list() const;
  const Dict* dict() const;
  const Tensor* tensor() const;
  const Handle* handle() const;
  bool is_null() const;

  // A dict's entry, or a null value when there is none.
  const Value& operator[](std::string_view key) const;

  // As Python would print it, for messages.
  std::string to_string() const;

  // Throws for tensors and host objects, which JSON cannot hold.
  std::string to_json() const;
  static Value from_json(std::string_view json);

  bool operator==(const Value& other) const;

 private:
  std::variant<std::monostate, bool, int64_t, double, std::shared_ptr<const std::string>,
               std::shared_ptr<const List>, std::shared_ptr<const Dict>,
               std::shared_ptr<const Tensor>, Handle>
      content_;
};

// Something that belongs to the program around the engine, such as a Python function.
class STOKER_API HostObject {
 public:
  virtual ~HostObject() = default;
  virtual Value call(const List& arguments) const = 0;
  virtual std::string name() const = 0;
  virtual bool equals(const HostObject& other) const { return this == &other; }
};

}  // namespace stoker
