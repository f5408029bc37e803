// Waits for the work on every stream of a GPU, without disturbing a graph that is being captured.
//
// cuCtxRecordEvent and cudaDeviceSynchronize invalidate every capture in the context, whichever
// thread began it, and CUDA cannot say whether there is one. cudaFree also waits for every stream,
// and in the relaxed capture mode it may be called during a capture. So the wait is a cudaFree of
// a spare block. CUDA only says that it "may" wait, so each process first checks that it does.
#pragma once

#include <cuda.h>
#include <cuda_runtime.h>

#include <atomic>
#include <cstdint>
#include <mutex>

namespace stoker::cuda {

class StreamFence {
 public:
  explicit StreamFence(CUcontext context);
  StreamFence(const StreamFence&) = delete;
  StreamFence& operator=(const StreamFence&) = delete;
  ~StreamFence();

  // A number for the work that has been queued so far. It does not call CUDA.
  int64_t mark() { return ++last_mark_; }

  bool has_passed(int64_t mark) const { return mark <= last_passed_; }

  // One wait passes every mark that has been made, so that a few batches share it.
  void wait(int64_t mark);

 private:
  void allocate_spare();
  void free_spare();
  bool freeing_waits();

  CUcontext context_;
  const int process_;
  std::atomic<int64_t> last_mark_ = 0;
  std::atomic<int64_t> last_passed_ = 0;
  std::mutex waiting_;
  void* spare_ = nullptr;  // held between waits, or a framework might take the last free memory
  bool waits_by_freeing_ = false;
};

}  // namespace stoker::cuda
