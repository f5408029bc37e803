// How each C++ type is read from, and written to, an argument. Specialise Argument for a new one.
#pragma once

#include <concepts>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "base/image.h"
#include "stoker/value.h"

namespace stoker {

// Each specialisation has:
//   static std::string annotation();            its Python type
//   static std::string expected();              the same in plain words
//   static bool parse(const Value&, T& target); false when the value is of the wrong form
//   static Value dump(const T&);                a value that parses to the same thing
template <class T>
struct Argument;

#define STOKER_DECLARE_ARGUMENT(Type)                      \
  template <>                                              \
  struct Argument<Type> {                                  \
    using Target = Type;                                   \
    static std::string annotation();                       \
    static std::string expected();                         \
    static bool parse(const Value& value, Target& target); \
    static Value dump(const Target& source);               \
  }

// Users write (low, high), or a single number for both.
struct Interval {
  double low = 0;
  double high = 0;

  bool varies() const { return low < high; }
};

STOKER_DECLARE_ARGUMENT(bool);
STOKER_DECLARE_ARGUMENT(int);
STOKER_DECLARE_ARGUMENT(int64_t);
STOKER_DECLARE_ARGUMENT(double);
STOKER_DECLARE_ARGUMENT(std::string);
STOKER_DECLARE_ARGUMENT(Size);  // written (height, width); a single number is a square
STOKER_DECLARE_ARGUMENT(Interval);
STOKER_DECLARE_ARGUMENT(Tensor);
STOKER_DECLARE_ARGUMENT(Handle);
STOKER_DECLARE_ARGUMENT(Value);

// Returns the items of a list or a numeric tensor. Any other value becomes a list of one.
List items_of(const Value& value);

std::string quote_choices(std::span<const std::string_view> choices);
std::optional<size_t> find_choice(std::span<const std::string_view> choices, const Value& value);

// An enum is written by name. It needs `std::span<const std::string_view> names(Enum)`.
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
    List items;
    for (const T& item : source) items.push_back(Argument<T>::dump(item));
    return items;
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
