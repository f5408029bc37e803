#include <unistd.h>

#include <utility>

#include "driver.h"
#include "stream_fence.h"

namespace stoker::cuda {
namespace {

// The driver puts smaller blocks in shared pages, and need not wait to free one of those.
constexpr size_t kSpareBytes = size_t{2} << 20;

// At least 20 ms, which is far longer than a cudaFree that does not wait.
constexpr int64_t kTrialCycles = 60'000'000;

__global__ void stay_busy(int64_t cycles) {
  for (const int64_t start = clock64(); clock64() - start < cycles;) __nanosleep(10'000);
}

}  // namespace

StreamFence::StreamFence(CUcontext context) : context_(context), process_(getpid()) {
  const InContext current(context_);
  static const bool kFreeingWaits = freeing_waits();
  waits_by_freeing_ = kFreeingWaits;
  if (waits_by_freeing_) allocate_spare();
}

StreamFence::~StreamFence() {
  if (getpid() != process_) return;
  const InContext current(context_);
  cudaFree(spare_);
}

void StreamFence::wait(int64_t mark) {
  const std::lock_guard lock(waiting_);
  if (has_passed(mark)) return;
  const InContext current(context_);
  const int64_t last_mark = last_mark_;
  if (waits_by_freeing_) {
    free_spare();
    allocate_spare();
  } else {
    // This fails during a capture, which is better than overwriting a batch that is in use.
    check(cudaDeviceSynchronize(), "wait for the GPU");
  }
  last_passed_ = last_mark;
}

void StreamFence::allocate_spare() {
  if (spare_ == nullptr) check(cudaMalloc(&spare_, kSpareBytes), "allocate 2 MB of GPU memory");
}

void StreamFence::free_spare() {
  allocate_spare();  // freeing a null pointer waits for nothing
  check(cudaFree(std::exchange(spare_, nullptr)), "wait for the GPU");
}

bool StreamFence::freeing_waits() {
  allocate_spare();
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "make a CUDA stream");
  cudaGetLastError();  // forgets an earlier call's status
  stay_busy<<<1, 1, 0, stream>>>(kTrialCycles);
  check(cudaGetLastError(), "start a GPU kernel");
  free_spare();
  const bool has_waited = cudaStreamQuery(stream) == cudaSuccess;
  cudaStreamDestroy(stream);
  return has_waited;
}

}  // namespace stoker::cuda
