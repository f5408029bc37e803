// tf.train.Example and SequenceExample.
#pragma once

#include <string>
#include <vector>

#include "record/format/record.h"
#include "stoker/value.h"

namespace stoker {

// Adds the features of either kind of message, as views of it.
void parse_example(FileBytes message, std::vector<Feature>& features);

FeatureValues values_of(const Feature& feature);

// The same, into `values`, which must be empty.
void append_values(const Feature& feature, FeatureValues& values);

// Each value is an int64 tensor, a float32 tensor, or a list of uint8 tensors.
std::string encode_example(const Dict& features);

}  // namespace stoker
