#pragma once

#include "base/params/parameters.h"

namespace stoker {

// Parameters::describe() of a struct that has `void declare(Parameters&)`.
template <class T>
Dict declaration_of() {
  T declared{};
  Parameters parameters;
  declared.declare(parameters);
  return parameters.describe();
}

}  // namespace stoker
