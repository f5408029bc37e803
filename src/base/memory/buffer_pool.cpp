#include "base/memory/buffer_pool.h"

#include <algorithm>
#include <bit>
#include <map>
#include <mutex>
#include <vector>

#include "base/system/system.h"

namespace stoker {
namespace {

constexpr size_t kSmallestLease = 16 << 10;  // malloc recycles smaller blocks well by itself
constexpr size_t kIdleAllowance = 24 << 20;

// Rounds up to one of eight sizes for each power of two, so that similar requests share buffers.
size_t size_class(size_t bytes) {
  const size_t granule = std::max<size_t>(std::bit_floor(bytes) / 8, kSmallestLease);
  return (bytes + granule - 1) / granule * granule;
}

}  // namespace

struct BufferPool::State {
  struct FreeList {
    std::vector<void*> idle;
    uint64_t last_used = 0;
  };

  PageSource source;
  std::mutex mutex;
  std::map<size_t, FreeList> by_size;
  size_t idle_bytes = 0;
  size_t leased_bytes = 0;
  size_t most_leased_bytes = 0;
  uint64_t leases = 0;
  bool closed = false;
  const uint64_t process = process_generation();

  void* take(size_t size) {
    // In a forked child, a thread that no longer exists may hold the mutex.
    if (process == process_generation()) {
      const std::lock_guard lock(mutex);
      FreeList& list = by_size[size];
      list.last_used = ++leases;
      leased_bytes += size;
      most_leased_bytes = std::max(most_leased_bytes, leased_bytes);
      if (!list.idle.empty()) return pop(size, list);
      // Buffers of other sizes make way, or the pool would grow to the sum of each size's peak.
      shrink_to(source.idle_allowance + most_leased_bytes - leased_bytes);
    }
    return source.map(size);
  }

  void put(void* buffer, size_t size) {
    if (process != process_generation()) return source.unmap(buffer, size);
    const std::lock_guard lock(mutex);
    by_size[size].idle.push_back(buffer);
    idle_bytes += size;
    leased_bytes -= size;
    // A batch of many fields returns many buffers at once, and the next batch will need them all.
    const size_t wanted_soon = std::max(2 * by_size.rbegin()->first, leased_bytes);
    shrink_to(closed ? 0 : source.idle_allowance + wanted_soon);
  }

  void* pop(size_t size, FreeList& list) {
    void* buffer = list.idle.back();
    list.idle.pop_back();
    idle_bytes -= size;
    return buffer;
  }

  // Frees buffers of the least recently used sizes first.
  void shrink_to(size_t limit) {
    const auto age = [](const auto& entry) {
      return entry.second.idle.empty() ? UINT64_MAX : entry.second.last_used;
    };
    while (idle_bytes > limit) {
      auto& [size, list] = *std::ranges::min_element(by_size, {}, age);
      source.unmap(pop(size, list), size);
    }
  }
};

BufferPool::BufferPool() : BufferPool({&map_pages, &unmap_pages, kIdleAllowance}) {}

BufferPool::BufferPool(PageSource source) : state_(std::make_shared<State>()) {
  state_->source = std::move(source);
}

BufferPool::~BufferPool() { close(); }

Tensor BufferPool::lease(DType dtype, const Shape& shape) {
  Tensor tensor{dtype, shape};
  if (tensor.size_in_bytes() < kSmallestLease) return Tensor::allocate(dtype, shape);
  const size_t size = size_class(tensor.size_in_bytes());
  tensor.data = static_cast<std::byte*>(state_->take(size));
  tensor.owner = std::shared_ptr<void>(
      tensor.data, [state = state_, size](void* buffer) { state->put(buffer, size); });
  return tensor;
}

void BufferPool::close() {
  if (state_->process != process_generation()) return;
  const std::lock_guard lock(state_->mutex);
  state_->closed = true;
  state_->shrink_to(0);
}

}  // namespace stoker
