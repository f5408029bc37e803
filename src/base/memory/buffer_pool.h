// Batches and file contents live in leased buffers, so that a steady run causes no page faults.
//
// A lease is an ordinary Tensor whose `owner` returns the buffer to the pool when the last copy is
// dropped, on any thread, even after the pool is destroyed. Leasing never waits: if the user keeps
// batches, the pool grows. Idle buffers beyond an allowance go back to the system.
#pragma once

#include <functional>
#include <memory>

#include "stoker/tensor.h"

namespace stoker {

// Where a pool gets its memory, and how many bytes it may keep idle beyond its expected needs.
struct PageSource {
  std::function<void*(size_t bytes)> map;
  std::function<void(void* pages, size_t bytes)> unmap;
  size_t idle_allowance;
};

class BufferPool {
 public:
  BufferPool();
  explicit BufferPool(PageSource source);
  BufferPool(const BufferPool&) = delete;
  BufferPool& operator=(const BufferPool&) = delete;
  ~BufferPool();

  // The memory is uninitialised, and aligned to 64 bytes.
  Tensor lease(DType dtype, const Shape& shape);
  Tensor lease_bytes(int64_t count) { return lease(DType::uint8, {count}); }

  // Frees the idle buffers. Buffers that are returned later are freed at once.
  void close();

 private:
  struct State;
  std::shared_ptr<State> state_;
};

// Lets buffers that are smaller than a huge page share huge pages. A batch of several such fields
// then causes few TLB misses, which are expensive in a virtual machine.
PageSource shared_huge_pages();

}  // namespace stoker
