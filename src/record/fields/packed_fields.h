// The entries of "fields" in a manifest, which let shards give back what was packed.
//
// Version 1 kept a field's kind, shape and type. From version 2 on, an entry has the whole spec,
// and any value that the format has no exact form for is an NPY file.
#pragma once

#include "record/fields/field_request.h"

namespace stoker {

// All of an entry but "key", "shape" and "dtype", which depend on how the values are written.
Dict describe_packed_field(const FieldSpec& spec);

// Each entry also has the "version" of its manifest. In version 1, a request with no keys stands
// for the image or the label, which are found as usual.
std::vector<FieldRequest> packed_requests(const List& entries);

// Whether shards with either list of entries can be read by the first.
bool are_packed_alike(const List& first, const List& second);

}  // namespace stoker
