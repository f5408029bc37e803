// A pipeline's JSON holds no secrets. An address that has any, and a storage_options that may have
// any, are each written as
//
//   {"secret_left_out": HOW_IT_IS_PRINTED}
//
// with "number": 2, 3, ... added where different values are printed alike. A dict whose order
// matters is written as {"ordered_pairs": [[KEY, VALUE], ...]}.
#pragma once

#include "stoker/value.h"

namespace stoker {

// Undoes both, or throws an error that says which secret is still missing.
// `secrets` may have "storage_options" (one dict, or a list of them) and "addresses". Where it has
// neither, the environment variable STOKER_SECRETS supplies them as JSON.
Value with_secrets(const Value& description, const Value& secrets);

}  // namespace stoker
