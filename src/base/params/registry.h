#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/fail.h"
#include "base/text.h"

namespace stoker {

// A table of ops, sources or steps by name. Each registers itself from its own file before main, so
// there is no central list to maintain.
template <class Entry>
class Registry {
 public:
  explicit Registry(const char* noun) : noun_(noun) {}

  bool add(const char* name, Entry entry) { return entries_.emplace(name, entry).second; }

  const Entry& find(std::string_view name) const {
    const auto found = entries_.find(name);
    if (found == entries_.end()) {
      fail(ErrorKind::argument, "there is no {} named '{}'.{}", noun_, name,
           suggestion(name, names()));
    }
    return found->second;
  }

  std::vector<std::string> names() const {
    std::vector<std::string> all;
    for (const auto& entry : entries_) all.push_back(entry.first);
    return all;
  }

 private:
  const char* noun_;
  std::map<std::string, Entry, std::less<>> entries_;
};

}  // namespace stoker
