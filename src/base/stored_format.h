#pragma once

#include "stoker/value.h"

namespace stoker {

// The format of a dict that users store, which starts {"format": name, "version": number}.
struct StoredFormat {
  const char* name;
  int64_t version;

  Value stamp(Dict entries) const;

  // Throws unless `stored` is of this format, in this version or an earlier one.
  int64_t version_of(const Value& stored) const;
};

}  // namespace stoker
