#pragma once

#include <span>
#include <string_view>

#include "stoker/tensor.h"

namespace stoker {

// Writes a vector that marks each of `labels`, with the share `smoothing` spread over all classes.
// Throws an error that starts with `owner` for a label that is no class. Where the classes have
// names, -1 means unlabelled, and marks nothing.
void write_one_hot(const Tensor& labels, bool has_names, double smoothing, std::span<float> vector,
                   std::string_view owner);

}  // namespace stoker
