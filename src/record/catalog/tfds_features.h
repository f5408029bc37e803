// The features.json of TensorFlow Datasets, in each of the forms that its releases have written.
#pragma once

#include "record/fields/field_request.h"

namespace stoker {

struct TfdsFeature {
  FieldRequest request;
  std::string names_file;  // which holds its class names, if it has any
};

// TFDS flattens nested features into keys with slashes, and a sequence's steps into one list.
// Features that are left out here are read as the records show them.
std::vector<TfdsFeature> describe_tfds_features(const Value& features);

// A number or a list of them, with -1 for null. Protocol buffers write 64-bit numbers as text.
std::vector<int64_t> tfds_numbers(const Value& value);

}  // namespace stoker
