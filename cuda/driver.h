#pragma once

#include <cuda.h>
#include <cuda_runtime.h>

namespace stoker::cuda {

// Throws a device error that says what failed and, where that is known, what to do.
void check(cudaError_t status, const char* action);

// The primary context of a GPU, which the frameworks share. Throws if it cannot be used.
CUcontext open_context(int ordinal);

// Makes a context current for a while, leaving the thread's own choice of GPU as it was.
class InContext {
 public:
  explicit InContext(CUcontext context);
  InContext(const InContext&) = delete;
  InContext& operator=(const InContext&) = delete;
  ~InContext();

 private:
  // Relaxed, so that our calls do not spoil a graph that another thread is capturing.
  cudaStreamCaptureMode capture_mode_ = cudaStreamCaptureModeRelaxed;
};

}  // namespace stoker::cuda
