#pragma once

#include <cuda_runtime.h>

#include "image/gpu/backend.h"

namespace stoker::cuda {

cudaError_t launch_kernel(device::Kernel kernel, const device::Frame* frames, int count,
                          int instruction, int most_tiles, cudaStream_t stream);

}  // namespace stoker::cuda
