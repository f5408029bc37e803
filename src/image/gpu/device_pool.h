#pragma once

#include <deque>
#include <memory>
#include <mutex>

#include "image/gpu/backend.h"
#include "stoker/tensor.h"

namespace stoker::device {

// Leases device memory. The GPU may still read a buffer after its last reference is dropped, so it
// is reused only after everything queued before its return has run, on any stream.
class DevicePool : public std::enable_shared_from_this<DevicePool> {
 public:
  explicit DevicePool(std::shared_ptr<Backend> backend);

  Tensor lease(DType dtype, const Shape& shape);

  // Attaches an event to the buffers that have been returned. That cannot be done as they return,
  // which may be inside a stream callback or a graph capture, where CUDA must not be called.
  void fence_returned();

  // Frees the idle buffers. Buffers that are returned later are freed at once.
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
