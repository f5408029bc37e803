#include "base/stored_format.h"

#include "base/fail.h"

namespace stoker {

Value StoredFormat::stamp(Dict entries) const {
  entries.insert(entries.begin(), {{"format", name}, {"version", version}});
  return entries;
}

int64_t StoredFormat::version_of(const Value& stored) const {
  const int64_t* found = stored["version"].integer();
  if (stored["format"] != Value(name) || found == nullptr || *found < 1) {
    fail(ErrorKind::state, "this is not a {}: its 'format' is {} and its 'version' {}.", name,
         stored["format"].to_string(), stored["version"].to_string());
  }
  if (*found > version) {
    fail(ErrorKind::state, "this {} has version {}, and this stoker reads up to {}. Upgrade it.",
         name, *found, version);
  }
  return *found;
}

}  // namespace stoker
