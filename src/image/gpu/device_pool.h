#pragma once

#include <deque>
#include <memory>
#include <mutex>

#include "image/gpu/backend.h"
#include "stoker/tensor.h"

namespace stoker::device {

// Leases device memory. That nobody refers to a buffer does not mean that the GPU is done with it,
// so it is reused only once everything queued before its return has run, on whichever stream.
class DevicePool : public std::enable_shared_from_this<DevicePool> {
 public:
  explicit DevicePool(std::shared_ptr<Backend> backend);

  Tensor lease(DType dtype, const Shape& shape);

  // Starts the wait of the buffers that have come back. It is not done as they come, since that
  // can be inside a stream's callback or a graph's capture, where CUDA may not be called.
  void fence_returned();

  // Frees the idle buffers, and from now on each that comes back.
  void close();

  int64_t allocated_bytes() const;

 private:
  struct Buffer {
    std::byte* data = nullptr;
    size_t size = 0;
    std::shared_ptr<const Event> fence;
  };

  Buffer take(size_t bytes);
  void give_back(Buffer buffer);
  void release(const Buffer& buffer);

  const std::shared_ptr<Backend> backend_;
  const uint64_t process_;
  mutable std::mutex mutex_;
  std::deque<Buffer> idle_;  // the longest idle first
  int64_t allocated_bytes_ = 0;
  bool is_closed_ = false;
};

}  // namespace stoker::device
