// Pads rows of different shapes into one tensor, and describes their shapes before padding.
#pragma once

#include <span>

#include "base/memory/buffer_pool.h"

namespace stoker {

// Each piece lies at the start of every axis of its row. The pieces share a type and a rank.
Tensor pad_and_stack(std::span<const Tensor> pieces, double padding, BufferPool& buffers);

Tensor stack_shapes(std::span<const Shape> shapes);     // int64 (rows, rank)
Tensor leading_extents(std::span<const Shape> shapes);  // int64 (rows)
Tensor leading_masks(std::span<const Shape> shapes);    // bool (rows, longest)

}  // namespace stoker
