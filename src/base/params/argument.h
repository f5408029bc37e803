// How each C++ type is read from, and written to, an argument. Specialise Argument for a new one.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "base/image.h"
#include "base/lists.h"
#include "stoker/value.h"

namespace stoker {

// Each specialisation has:
//   static std::string annotation();            its Python type
//   static std::string expected();              the same in plain words
//   static bool parse(const Value&, T& target); false when the value is of the wrong form
//   static Value dump(const T&);                a value that parses to the same thing
template <class T>
struct Argument;

#define STOKER_DECLARE_ARGUMENT(Type, python_type, in_words) \
  template <>                                                \
  struct Argument<Type> {                                    \
    using Target = Type;                                     \
    static std::string annotation() { return python_type; }  \
    static std::string expected() { return in_words; }       \
    static bool parse(const Value& value, Target& target);   \
    static Value dump(const Target& source);                 \
  }

// Users write (low, high), or a single number for both.
struct Interval {
  double low = 0;
  double high = 0;

  bool varies() const { return low < high; }
};

STOKER_DECLARE_ARGUMENT(bool, "bool", "True or False");
STOKER_DECLARE_ARGUMENT(int, "int", "a whole number");
STOKER_DECLARE_ARGUMENT(int64_t, "int", "a whole number");
STOKER_DECLARE_ARGUMENT(double, "float", "a number");
STOKER_DECLARE_ARGUMENT(std::string, "str", "a string");
STOKER_DECLARE_ARGUMENT(Size, "int | Sequence[int]", "a whole number or (height, width)");
STOKER_DECLARE_ARGUMENT(Interval, "float | Sequence[float]",
                        "a number or (low, high) with low <= high");
STOKER_DECLARE_ARGUMENT(Tensor, "ArrayLike", "an array");
STOKER_DECLARE_ARGUMENT(Handle, "Callable[..., Any]", "a function");
STOKER_DECLARE_ARGUMENT(Value, "Any", "any value");

// Returns the items of a list or a numeric tensor. Any other value becomes a list of one.
List items_of(const Value& value);

std::string quote_choices(std::span<const std::string_view> choices);
std::optional<size_t> find_choice(std::span<const std::string_view> choices, const Value& value);

// An enum is written by the names that STOKER_NAMES gives it.
template <class Enum>
requires std::is_enum_v<Enum>
struct Argument<Enum> {
  static std::string annotation() { return "Literal[" + quote_choices(names(Enum{})) + "]"; }
  static std::string expected() { return "one of " + quote_choices(names(Enum{})); }
  static bool parse(const Value& value, Enum& target) {
    const std::optional<size_t> found = find_choice(names(Enum{}), value);
    if (found) target = static_cast<Enum>(*found);
    return found.has_value();
  }
  static Value dump(Enum source) { return std::string(names(source)[static_cast<size_t>(source)]); }
};

template <class T>
struct Argument<std::optional<T>> {
  static std::string annotation() { return Argument<T>::annotation() + " | None"; }
  static std::string expected() { return "None or " + Argument<T>::expected(); }
  static bool parse(const Value& value, std::optional<T>& target) {
    target.reset();
    return value.is_null() || Argument<T>::parse(value, target.emplace());
  }
  static Value dump(const std::optional<T>& source) {
    return source ? Argument<T>::dump(*source) : Value();
  }
};

// A single item is accepted as a list of one.
template <class T>
struct Argument<std::vector<T>> {
  static std::string annotation() {
    return Argument<T>::annotation() + " | Sequence[" + Argument<T>::annotation() + "]";
  }
  static std::string expected() { return "a list, each item " + Argument<T>::expected(); }
  static bool parse(const Value& value, std::vector<T>& target) {
    target.clear();
    for (const Value& item : items_of(value)) {
      if (!Argument<T>::parse(item, target.emplace_back())) return false;
    }
    return true;
  }
  static Value dump(const std::vector<T>& source) {
    return mapped<Value>(source, [](const T& item) { return Argument<T>::dump(item); });
  }
};

// Argument<T> with the type erased.
struct ArgumentType {
  std::string (*annotation)();
  std::string (*expected)();
  bool (*parse)(const Value&, void*);
  Value (*dump)(const void*);
};

template <class T>
inline constexpr ArgumentType kArgumentType = {
    &Argument<T>::annotation, &Argument<T>::expected,
    [](const Value& value, void* target) {
      return Argument<T>::parse(value, *static_cast<T*>(target));
    },
    [](const void* source) { return Argument<T>::dump(*static_cast<const T*>(source)); }};

}  // namespace stoker
