#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/fail.h"
#include "base/lists.h"
#include "base/text.h"

namespace stoker {

// A table of ops, sources or steps by name. Each registers itself from its own file before main, so
// there is no central list to maintain.
template <class Entry>
class Registry {
 public:
  static Registry& all() {
    static Registry registry;
    return registry;
  }

  bool add(const char* name, Entry entry) { return entries_.emplace(name, entry).second; }

  const Entry& find(std::string_view name) const {
    const auto found = entries_.find(name);
    if (found == entries_.end()) {
      fail(ErrorKind::argument, "there is no {} named '{}'.{}", Entry::kNoun, name,
           suggestion(name, names()));
    }
    return found->second;
  }

  std::vector<std::string> names() const {
    return mapped(entries_, [](const auto& entry) { return entry.first; });
  }

 private:
  std::map<std::string, Entry, std::less<>> entries_;
};

}  // namespace stoker
