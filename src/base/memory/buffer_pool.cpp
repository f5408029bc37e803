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

// Eight sizes to each doubling, so that buffers of nearly equal size are interchangeable.
size_t shelf_size(size_t bytes) {
  const size_t step = std::max<size_t>(std::bit_floor(bytes) / 8, kSmallestLease);
  return (bytes + step - 1) / step * step;
}

}  // namespace

struct BufferPool::Shelves {
  struct Shelf {
    std::vector<void*> idle;
    uint64_t last_used = 0;
  };

  PageSource source;
  std::mutex mutex;
  std::map<size_t, Shelf> by_size;
  size_t idle_bytes = 0;
  size_t leased_bytes = 0;
  uint64_t leases = 0;
  bool closed = false;
  const uint64_t process = process_generation();

  void* take(size_t size) {
    {
      const std::lock_guard lock(mutex);
      Shelf& shelf = by_size[size];
      shelf.last_used = ++leases;
      leased_bytes += size;
      if (!shelf.idle.empty()) return pop(size, shelf);
    }
    return source.map(size);
  }

  void put(void* buffer, size_t size) {
    // In a forked child, a thread that no longer exists may hold the mutex.
    if (process != process_generation()) return source.unmap(buffer, size);
    const std::lock_guard lock(mutex);
    by_size[size].idle.push_back(buffer);
    idle_bytes += size;
    leased_bytes -= size;
    // A batch of many fields gives back many buffers at once, which the next will want.
    const size_t wanted_soon = std::max(2 * by_size.rbegin()->first, leased_bytes);
    shrink_to(closed ? 0 : source.idle_allowance + wanted_soon);
  }

  void* pop(size_t size, Shelf& shelf) {
    void* buffer = shelf.idle.back();
    shelf.idle.pop_back();
    idle_bytes -= size;
    return buffer;
  }

  // Sizes that have fallen out of use go first.
  void shrink_to(size_t limit) {
    const auto age = [](const Shelf& shelf) {
      return shelf.idle.empty() ? UINT64_MAX : shelf.last_used;
    };
    while (idle_bytes > limit) {
      auto& [size, shelf] = *std::min_element(
          by_size.begin(), by_size.end(),
          [&](const auto& a, const auto& b) { return age(a.second) < age(b.second); });
      source.unmap(pop(size, shelf), size);
    }
  }
};

BufferPool::BufferPool() : BufferPool({&map_pages, &unmap_pages, kIdleAllowance}) {}

BufferPool::BufferPool(PageSource source) : shelves_(std::make_shared<Shelves>()) {
  shelves_->source = std::move(source);
}

BufferPool::~BufferPool() { close(); }

Tensor BufferPool::lease(DType dtype, const Shape& shape) {
  Tensor tensor{dtype, shape};
  if (tensor.size_in_bytes() < kSmallestLease) return Tensor::allocate(dtype, shape);
  const size_t size = shelf_size(tensor.size_in_bytes());
  tensor.data = static_cast<std::byte*>(shelves_->take(size));
  tensor.owner = std::shared_ptr<void>(
      tensor.data, [shelves = shelves_, size](void* buffer) { shelves->put(buffer, size); });
  return tensor;
}

void BufferPool::close() {
  if (shelves_->process != process_generation()) return;
  const std::lock_guard lock(shelves_->mutex);
  shelves_->closed = true;
  shelves_->shrink_to(0);
}

}  // namespace stoker
