// Ops, sources and pipeline steps declare their parameters once. That declaration drives parsing,
// checks, the JSON form, the Python signature and the reference documentation.
#pragma once

#include <limits>
#include <string>
#include <string_view>
#include <vector>

#include "base/params/argument.h"
#include "stoker/value.h"

namespace stoker {

// Limits on every number in an argument, both ends included.
struct Bounds {
  double low = -std::numeric_limits<double>::infinity();
  double high = std::numeric_limits<double>::infinity();
};

constexpr Bounds between(double low, double high) { return {low, high}; }
constexpr Bounds at_least(double low) { return {.low = low}; }

class Parameters {
 public:
  // Sets the documentation, with any formula. The first sentence is the summary.
  void doc(const char* text) { doc_ = text; }

  template <class T>
  void required(const char* name, T& member, const char* doc, Bounds bounds = {}) {
    entries_.push_back({name, doc, true, bounds, &member, &kArgumentType<T>});
  }

  // The member's present value is the default.
  template <class T>
  void optional(const char* name, T& member, const char* doc, Bounds bounds = {}) {
    entries_.push_back({name, doc, false, bounds, &member, &kArgumentType<T>});
  }

  // A named set of arguments, such as Normalize.imagenet().
  void preset(const char* name, Dict arguments, const char* doc);

  // Checks `arguments` and stores them in the members. `owner` starts each message.
  void assign(std::string_view owner, const Dict& arguments) const;

  // Moves the parameter that was declared last to `position`.
  void move_last_to(size_t position);

  bool has(std::string_view name) const;

  // The members' values, in the order of their declaration.
  Dict values() const;

  // {"doc", "parameters": [{"name", "doc", "annotation", "required", "default", "allowed"}],
  //  "presets": [{"name", "doc", "arguments"}]}
  Dict describe() const;

 private:
  struct Entry {
    const char* name;
    const char* doc;
    bool required;
    Bounds bounds;
    void* member;
    const ArgumentType* type;

    std::string allowed() const;
  };

  const char* doc_ = "";
  std::vector<Entry> entries_;
  List presets_;
};

// Fills `target`, which has `void declare(Parameters&)`, and returns its arguments in full.
template <class T>
Dict assign_arguments(T& target, std::string_view owner, const Dict& arguments) {
  Parameters parameters;
  target.declare(parameters);
  parameters.assign(owner, arguments);
  return parameters.values();
}

// The arguments that would give such a struct its present values.
Dict arguments_of(auto declared) {
  Parameters parameters;
  declared.declare(parameters);
  return parameters.values();
}

// Parameters::describe() of such a struct.
template <class T>
Dict declaration_of() {
  T declared{};
  Parameters parameters;
  declared.declare(parameters);
  return parameters.describe();
}

// A description is a dict whose first entry says what it describes, as in {"op": "Resize", ...}.
struct Tagged {
  std::string name;
  Dict arguments;

  static Tagged parse(std::string_view tag, const Value& description);
  Value describe(std::string_view tag) const;
};

}  // namespace stoker
