#include <unistd.h>

#include <string>
#include <utility>

#include "driver.h"
#include "image/gpu/backend.h"
#include "launch.h"
#include "stream_fence.h"

namespace stoker::cuda {
namespace {

class CudaEvent final : public device::Event {
 public:
  // A thread that waits for it sleeps, where by default it would spin.
  explicit CudaEvent(CUcontext context) : context_(context) {
    check(cudaEventCreateWithFlags(&event_, cudaEventBlockingSync), "make a CUDA event");
  }

  ~CudaEvent() override {
    const InContext current(context_);
    cudaEventDestroy(event_);
  }

  cudaEvent_t handle() const { return event_; }

  bool has_passed() const override {
    const InContext current(context_);
    const cudaError_t status = cudaEventQuery(event_);
    if (status != cudaErrorNotReady) check(status, "finish a batch on the GPU");
    return status == cudaSuccess;
  }

  void wait() const override {
    const InContext current(context_);
    check(cudaEventSynchronize(event_), "finish a batch on the GPU");
  }

  int64_t nanoseconds_since(const Event& earlier) const override {
    const InContext current(context_);
    float milliseconds = 0;
    check(
        cudaEventElapsedTime(&milliseconds, static_cast<const CudaEvent&>(earlier).event_, event_),
        "time the GPU's work");
    return static_cast<int64_t>(milliseconds * 1e6);
  }

 private:
  CUcontext context_;
  cudaEvent_t event_ = nullptr;
};

class AllStreamsEvent final : public device::Event {
 public:
  explicit AllStreamsEvent(std::shared_ptr<StreamFence> fence)
      : fence_(std::move(fence)), mark_(fence_->mark()) {}

  bool has_passed() const override { return fence_->has_passed(mark_); }
  void wait() const override { fence_->wait(mark_); }
  int64_t nanoseconds_since(const Event& /*earlier*/) const override { return 0; }

 private:
  std::shared_ptr<StreamFence> fence_;
  int64_t mark_;
};

class CudaBackend final : public device::Backend {
 public:
  CudaBackend(CUcontext context, std::shared_ptr<StreamFence> fence)
      : context_(context), fence_(std::move(fence)) {
    const InContext current(context_);
    // A batch is little work, and must not wait behind a whole training step.
    int highest_priority = 0;
    check(cudaDeviceGetStreamPriorityRange(nullptr, &highest_priority), "open the GPU");
    check(cudaStreamCreateWithPriority(&stream_, cudaStreamNonBlocking, highest_priority),
          "make a CUDA stream");
  }

  ~CudaBackend() override {
    if (getpid() != process_) return;
    const InContext current(context_);
    cudaStreamDestroy(stream_);
  }

  std::byte* allocate(device::Memory memory, size_t bytes) override {
    const InContext current(context_);
    const bool is_pinned = memory == device::Memory::pinned;
    void* data = nullptr;
    const std::string action = "allocate " + std::to_string((bytes >> 20) + 1) + " MB of " +
                               (is_pinned ? "pinned host memory" : "GPU memory");
    check(is_pinned ? cudaMallocHost(&data, bytes) : cudaMalloc(&data, bytes), action.c_str());
    return static_cast<std::byte*>(data);
  }

  void release(device::Memory memory, void* data) noexcept override {
    if (getpid() != process_) return;
    const InContext current(context_);
    memory == device::Memory::pinned ? cudaFreeHost(data) : cudaFree(data);
  }

  void upload(void* destination, const void* source, size_t bytes) override {
    const InContext current(context_);
    check(cudaMemcpyAsync(destination, source, bytes, cudaMemcpyHostToDevice, stream_),
          "copy a batch to the GPU");
  }

  void download(void* destination, const void* source, size_t bytes) override {
    const InContext current(context_);
    check(cudaMemcpyAsync(destination, source, bytes, cudaMemcpyDeviceToHost, stream_),
          "copy seek indexes from the GPU");
  }

  void zero(void* destination, size_t bytes) override {
    const InContext current(context_);
    check(cudaMemsetAsync(destination, 0, bytes, stream_), "clear a sample on the GPU");
  }

  void launch(device::Kernel kernel, const device::Frame* frames, int count, int instruction,
              int most_tiles) override {
    const InContext current(context_);
    check(launch_kernel(kernel, frames, count, instruction, most_tiles, stream_),
          "start a GPU kernel");
  }

  std::unique_ptr<device::Event> mark() override {
    const InContext current(context_);
    auto event = std::make_unique<CudaEvent>(context_);
    check(cudaEventRecord(event->handle(), stream_), "follow the GPU's work");
    return event;
  }

  std::unique_ptr<device::Event> mark_all_streams() override {
    return std::make_unique<AllStreamsEvent>(fence_);
  }

  std::unique_ptr<Backend> open_stream() override {
    return std::make_unique<CudaBackend>(context_, fence_);
  }

 private:
  CUcontext context_;
  const std::shared_ptr<StreamFence> fence_;
  cudaStream_t stream_ = nullptr;
  const pid_t process_ = getpid();
};

}  // namespace
}  // namespace stoker::cuda

extern "C" __attribute__((visibility("default"))) stoker::device::Backend* stoker_cuda_open(
    int ordinal) {
  using namespace stoker::cuda;
  const CUcontext context = open_context(ordinal);
  return new CudaBackend(context, std::make_shared<StreamFence>(context));
}
