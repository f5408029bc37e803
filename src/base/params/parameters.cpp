#include "base/params/parameters.h"

#include <algorithm>

#include "base/elements.h"
#include "base/fail.h"
#include "base/lists.h"
#include "base/text.h"

namespace stoker {
namespace {

bool within(const Value& value, Bounds bounds) {
  if (const List* items = value.list()) {
    return std::ranges::all_of(*items, [&](const Value& item) { return within(item, bounds); });
  }
  const double number = number_in(value);
  return std::isnan(number) || (number >= bounds.low && number <= bounds.high);
}

}  // namespace

std::string Parameters::Entry::allowed() const {
  if (std::isfinite(bounds.high)) {
    return fmt::format("{}, from {} to {}", type->expected(), bounds.low, bounds.high);
  }
  if (std::isfinite(bounds.low)) return fmt::format("{}, {} or more", type->expected(), bounds.low);
  return type->expected();
}

void Parameters::preset(const char* name, Dict arguments, const char* doc) {
  presets_.emplace_back(Dict{{"name", name}, {"doc", doc}, {"arguments", std::move(arguments)}});
}

void Parameters::assign(std::string_view owner, const Dict& arguments) const {
  auto known = mapped<std::string>(entries_, &Entry::name);
  for (const auto& [name, value] : arguments) {
    if (!is_among(name, known)) {
      fail(ErrorKind::argument_type, "{} has no argument '{}'; it takes {}.{}", owner, name,
           known.empty() ? "none" : join(known), suggestion(name, known));
    }
  }
  for (const Entry& entry : entries_) {
    const auto given =
        std::ranges::find(arguments, std::string_view(entry.name), &Dict::value_type::first);
    if (given == arguments.end()) {
      if (!entry.required) continue;
      fail(ErrorKind::argument_type, "{} needs the argument {}: {}.", owner, entry.name,
           entry.allowed());
    }
    if (!entry.type->parse(given->second, entry.member) ||
        !within(entry.type->dump(entry.member), entry.bounds)) {
      fail(ErrorKind::argument, "{}: {} must be {}; got {}.", owner, entry.name, entry.allowed(),
           given->second.to_string());
    }
  }
}

void Parameters::move_last_to(size_t position) {
  std::rotate(entries_.begin() + static_cast<ptrdiff_t>(position), entries_.end() - 1,
              entries_.end());
}

bool Parameters::has(std::string_view name) const {
  return position_of(name, entries_, &Entry::name).has_value();
}

Dict Parameters::values() const {
  Dict values;
  for (const Entry& entry : entries_)
    values.emplace_back(entry.name, entry.type->dump(entry.member));
  return values;
}

Dict Parameters::describe() const {
  auto parameters = mapped<Value>(entries_, [](const Entry& entry) {
    return Dict{{"name", entry.name},
                {"doc", entry.doc},
                {"annotation", entry.type->annotation()},
                {"required", entry.required},
                {"default", entry.required ? Value() : entry.type->dump(entry.member)},
                {"allowed", entry.allowed()}};
  });
  return {{"doc", doc_}, {"parameters", std::move(parameters)}, {"presets", presets_}};
}

Tagged Tagged::parse(std::string_view tag, const Value& description) {
  const std::string* name = description[tag].text();
  if (name == nullptr) {
    fail(ErrorKind::argument_type,
         "expected the description of one {0}, as {{'{0}': NAME, ...}}; got {1}.", tag,
         description.to_string());
  }
  Tagged tagged{*name, {}};
  for (const auto& entry : *description.dict()) {
    if (entry.first != tag) tagged.arguments.push_back(entry);
  }
  return tagged;
}

Value Tagged::describe(std::string_view tag) const {
  Dict description{{std::string(tag), name}};
  description.insert(description.end(), arguments.begin(), arguments.end());
  return description;
}

}  // namespace stoker
