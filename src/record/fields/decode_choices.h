#pragma once

#include "sample/decode_options.h"

namespace stoker {

// The arguments of DecodeOptions, for a source whose files say how they are to be decoded. Each is
// None unless the user gave it.
class DecodeChoices {
 public:
  DecodeChoices();
  void declare(Parameters& parameters);

  // The user's choices over those that were `stored`. Errors start with `owner`.
  DecodeOptions over(const Dict& stored, std::string_view owner) const;

 private:
  Dict chosen_;
};

}  // namespace stoker
