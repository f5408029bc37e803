#include <algorithm>

#include "image/gpu/kernels.h"
#include "launch.h"

namespace stoker::cuda {
namespace {

// Every frame gets the same number of blocks, so this caps the grid. A block loops over extra
// tiles.
constexpr int kBlocksALaunch = 16384;

template <class Work>
__global__ void __launch_bounds__(Work::kThreads)
    run_tiles(const device::Frame* frames, int instruction) {
  __shared__ typename Work::Shared shared;
  device::Place place{frames[blockIdx.y], instruction, static_cast<int>(blockIdx.x),
                      static_cast<int>(threadIdx.x)};
  for (const int tiles = Work::tiles(place.frame, instruction); place.tile < tiles;
       place.tile += static_cast<int>(gridDim.x)) {
#pragma unroll(Work::kPhases <= 4 ? Work::kPhases : 1)
    for (int phase = 0; phase < Work::kPhases; ++phase) {
      Work::run(phase, place, shared);
      if (Work::kPhases > 1) __syncthreads();
    }
  }
}

}  // namespace

cudaError_t launch_kernel(device::Kernel kernel, const device::Frame* frames, int count,
                          int instruction, int most_tiles, cudaStream_t stream) {
  const dim3 grid(std::min(most_tiles, device::divided_up(kBlocksALaunch, count)), count);
  cudaGetLastError();  // clears an earlier call's status, such as an event's "not ready"
  device::with_kernel(kernel, [&](auto work) {
    using Work = decltype(work);
    run_tiles<Work><<<grid, Work::kThreads, 0, stream>>>(frames, instruction);
  });
  return cudaGetLastError();
}

}  // namespace stoker::cuda
