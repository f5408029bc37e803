#pragma once

#include <string>

#include "stoker/export.h"
#include "stoker/value.h"

namespace stoker {

// One step of work on a sample, by the name and arguments that the op reference gives:
//
//   Op("Resize", {{"size", 256}, {"interpolation", "bicubic"}})
//
// The arguments are checked here, so a wrong one fails before any file is read.
class STOKER_API Op {
 public:
  explicit Op(const std::string& name, const Dict& arguments = {});
  static Op from_description(const Value& description);

  const std::string& name() const;

  // {"op": name, ...} with every argument, defaults included.
  const Value& description() const { return description_; }

  bool operator==(const Op&) const = default;

 private:
  Value description_;
};

}  // namespace stoker
