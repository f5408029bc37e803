#include "image/gpu/device_pool.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "base/system/system.h"

namespace stoker::device {
namespace {

// When this many buffers of one size await the consumer's work, the loader waits for the oldest.
constexpr int kMostAwaited = 3;

// Batches of ever-changing sizes would otherwise leave a buffer of each behind.
constexpr size_t kMostIdle = 64;

size_t device_buffer_size(size_t bytes) {
  const size_t granule = std::max<size_t>(std::bit_floor(bytes) / 16, 4096);
  return (bytes / granule + 1) * granule;
}

}  // namespace

DevicePool::DevicePool(std::shared_ptr<Backend> backend)
    : backend_(std::move(backend)), process_(process_generation()) {}

Tensor DevicePool::lease(DType dtype, const Shape& shape) {
  Tensor tensor{dtype, shape};
  const Buffer buffer = take(tensor.size_in_bytes());
  tensor.data = buffer.data;
  tensor.owner = std::shared_ptr<void>(buffer.data,
                                       [pool = shared_from_this(), size = buffer.size](void* data) {
                                         pool->give_back({static_cast<std::byte*>(data), size});
                                       });
  return tensor;
}

DevicePool::Buffer DevicePool::take(size_t bytes) {
  const size_t size = device_buffer_size(bytes);
  const auto fits = [&](const Buffer& buffer) {
    return buffer.fence && buffer.size >= bytes && buffer.size <= 2 * size;
  };
  Buffer stale;
  {
    std::unique_lock lock(mutex_);
    const auto oldest = std::find_if(idle_.begin(), idle_.end(), fits);
    if (oldest != idle_.end() &&
        (oldest->fence->has_passed() || std::count_if(oldest, idle_.end(), fits) >= kMostAwaited)) {
      Buffer buffer = std::move(*oldest);
      idle_.erase(oldest);
      lock.unlock();
      buffer.fence->wait();
      return buffer;
    }
    if (idle_.size() >= kMostIdle) {
      stale = std::move(idle_.front());
      idle_.pop_front();
    }
  }
  if (stale.data != nullptr) release(stale);
  std::byte* data = backend_->allocate(Memory::device, size);
  const std::lock_guard lock(mutex_);
  allocated_bytes_ += static_cast<int64_t>(size);
  return {data, size};
}

void DevicePool::give_back(Buffer buffer) {
  if (process_ != process_generation()) return;
  std::unique_lock lock(mutex_);
  if (!is_closed_) return idle_.push_back(std::move(buffer));
  lock.unlock();
  release(buffer);
}

void DevicePool::release(const Buffer& buffer) {
  backend_->release(Memory::device, buffer.data);
  const std::lock_guard lock(mutex_);
  allocated_bytes_ -= static_cast<int64_t>(buffer.size);
}

void DevicePool::fence_returned() {
  const std::lock_guard lock(mutex_);
  if (idle_.empty() || idle_.back().fence) return;
  const std::shared_ptr<const Event> fence = backend_->mark_all_streams();
  for (Buffer& buffer : idle_) {
    if (!buffer.fence) buffer.fence = fence;
  }
}

void DevicePool::close() {
  std::unique_lock lock(mutex_);
  is_closed_ = true;
  const std::deque<Buffer> idle = std::exchange(idle_, {});
  lock.unlock();
  for (const Buffer& buffer : idle) release(buffer);
}

int64_t DevicePool::allocated_bytes() const {
  const std::lock_guard lock(mutex_);
  return allocated_bytes_;
}

}  // namespace stoker::device
