// One image at a time, on the caller's thread.
#pragma once

#include <string>
#include <vector>

#include "sample/deferred.h"
#include "stoker/op.h"

namespace stoker {

// The whole image in `file`. Errors start with `name`.
Tensor decode_image(const Tensor& file, const std::string& name, const DecodeOptions& options);

// The same for any deferred value. Several frames are stacked along a leading axis.
Tensor decode_frames(const std::shared_ptr<Deferred>& value, const std::string& name,
                     const DecodeOptions& options);

enum class Backend : uint8_t { vector, reference };

// Image ops on an (H, W, C) or (H, W) image, with the draws that a loader makes for the first
// sample of epoch 0.
Tensor transform_image(const Tensor& image, const std::vector<Op>& ops, int64_t seed,
                       Backend backend = Backend::vector);

}  // namespace stoker
