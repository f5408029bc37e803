// A pipeline as text.
#include "stoker/pipeline.h"

namespace stoker {

std::string Pipeline::to_json() const { return description().to_json(); }

Pipeline Pipeline::from_json(std::string_view json) {
  return from_description(Value::from_json(json));
}

}  // namespace stoker
