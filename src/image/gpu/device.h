#pragma once

#include <memory>
#include <mutex>

#include "base/memory/buffer_pool.h"
#include "image/gpu/device_pool.h"

namespace stoker::device {

// The most device memory that one picture may need while it is made. Larger ones are left to the
// CPU, whatever the budget, so that the budget never changes a pixel.
inline constexpr size_t kMostFrameBytes = size_t{48} << 20;

inline constexpr int64_t kLeastWorkspace = int64_t{64} << 20;
inline constexpr int64_t kDefaultWorkspace = int64_t{256} << 20;

// One loader's share of one GPU.
struct Device {
  // The workspace is taken at once, before a framework that grows can take it.
  Device(int ordinal, int64_t workspace_bytes);

  void close();

  const int ordinal;
  const std::shared_ptr<Backend> backend;
  const std::shared_ptr<DevicePool> batches;
  BufferPool pinned;

  // Whoever queues work holds this, so that the stream uses the workspace for one thing at a time.
  std::mutex queueing;
  Tensor workspace;
};

}  // namespace stoker::device
