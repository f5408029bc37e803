#include "pipeline/classes.h"

#include <algorithm>

#include "base/lists.h"
#include "base/text.h"

namespace stoker {
namespace {

ClassNames classes_of(const Schema& schema, const Value& by) {
  const std::optional<size_t> field = by.text() != nullptr ? schema.find(*by.text()) : std::nullopt;
  return field ? schema.fields[*field].classes : ClassNames();
}

// A key that is the same for the labels 3 and 3.0, and different for the text "3".
std::string spelling_of(const Value& label) {
  int64_t whole = 0;
  if (label.text() != nullptr) return Value(to_nfc(*label.text())).to_string();
  if (label.flag() != nullptr) return *label.flag() ? "1" : "0";
  return Argument<int64_t>::parse(label, whole) ? std::to_string(whole) : label.to_string();
}

}  // namespace

Classes::Classes(const PipelineSpec& spec, const Value& by, std::span<const int64_t> samples,
                 std::string_view owner)
    : categories_(Metadata(spec, by, samples, owner).categories()),
      names_(classes_of(spec.source->schema(), by)),
      owner_(owner) {
  const List& labels = categories_.values;
  const auto place_of = [&](std::string_view x) { return position_of(x, labels, spelling_of); };
  // Without names, -1 and 1 alone are the two classes of a binary task.
  const bool is_binary = count() == 2 && place_of("1");
  const bool holds_labels = !names_.empty() || (by == Value("label") && !is_binary);
  if (holds_labels) unlabelled_ = place_of("-1");
}

std::optional<int64_t> Classes::find(const Value& name) {
  if (by_spelling_.empty()) {
    for (int64_t i = 0; i < count(); ++i) by_spelling_[spelling_of(categories_.values[i])] = i;
    for (int64_t label = 0; label < names_.size(); ++label) {
      const std::optional<int64_t> number = by_spelling_[spelling_of(label)];
      by_spelling_.try_emplace(spelling_of(names_[label]), number);
    }
  }
  const auto found = by_spelling_.find(spelling_of(name));
  if (found != by_spelling_.end()) return found->second;
  std::vector<std::string> known;
  for (int64_t i = 0; i < count(); ++i) known.push_back(name_of_class(i));
  fail(ErrorKind::argument, "{}: there is no class {}; the {} classes are {}.", owner_,
       name.to_string(), with_commas(count()), join(known));
}

std::string Classes::name_of_class(int64_t number) const {
  const Value& label = categories_.values[number];
  const int64_t* whole = label.integer();
  const bool has_name = whole != nullptr && *whole >= 0 && *whole < names_.size();
  return (has_name ? Value(names_[*whole]) : label).to_string();
}

}  // namespace stoker
