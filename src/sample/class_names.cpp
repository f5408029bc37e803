#include "sample/class_names.h"

#include "base/text.h"

namespace stoker {

ClassNames::ClassNames() : ClassNames(std::vector<std::string>()) {}

ClassNames::ClassNames(std::vector<std::string> names)
    : names_(std::make_shared<const std::vector<std::string>>(std::move(names))) {}

ClassIndex::ClassIndex(const std::vector<std::string>& names) {
  for (int64_t label = 0; label < std::ssize(names); ++label) add(names[label], label);
}

std::optional<int64_t> ClassIndex::find(std::string_view name) const {
  const auto found = labels_.find(to_nfc(name));
  return found != labels_.end() ? std::optional(found->second) : std::nullopt;
}

int64_t ClassIndex::add(std::string_view name, int64_t label) {
  return labels_.try_emplace(to_nfc(name), label).first->second;
}

}  // namespace stoker
