// Rewrites what version 1 of the pipeline format stored, so that it keeps its meaning.
#pragma once

#include "stoker/value.h"

namespace stoker {

Value op_from_version_1(const Value& op);
Value source_from_version_1(const Value& source);
Value step_from_version_1(const Value& step);

}  // namespace stoker
