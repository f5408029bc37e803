#pragma once

#include <functional>
#include <memory>

#include "stoker/tensor.h"

namespace stoker {

// Where a pool gets its memory, and how much of it may lie idle beside two of its largest buffers.
struct PageSource {
  std::function<void*(size_t bytes)> map;
  std::function<void(void* pages, size_t bytes)> unmap;
  size_t idle_allowance;
};

// Leases memory, so that a steady run faults in no new pages. A buffer comes back when the last
// copy of its tensor goes, on any thread; the pool grows for as long as tensors are kept, and they
// may outlive it.
class BufferPool {
 public:
  BufferPool();
  explicit BufferPool(PageSource source);
  BufferPool(const BufferPool&) = delete;
  BufferPool& operator=(const BufferPool&) = delete;
  ~BufferPool();

  // Uninitialised, and aligned to 64 bytes.
  Tensor lease(DType dtype, const Shape& shape);
  Tensor lease_bytes(int64_t count) { return lease(DType::uint8, {count}); }

  // Frees the idle buffers, and from now on each that comes back.
  void close();

 private:
  struct Shelves;
  std::shared_ptr<Shelves> shelves_;
};

}  // namespace stoker
