#pragma once

#include <atomic>
#include <deque>
#include <memory>
#include <mutex>

#include "base/memory/buffer_pool.h"
#include "image/gpu/device_pool.h"

namespace stoker::device {

// The most device memory that one image may need. Larger images are left to the CPU. The limit does
// not depend on the workspace's size, so that size never changes a pixel.
inline constexpr size_t kMostFrameBytes = size_t{48} << 20;

inline constexpr int64_t kLeastWorkspace = int64_t{64} << 20;
inline constexpr int64_t kDefaultWorkspace = int64_t{256} << 20;

// A stream and some memory for building seek indexes. A skim keeps few of a GPU's processors busy,
// so several lanes run at once, and beside the batches.
struct SkimLane {
  static constexpr size_t kBytes = size_t{8} << 20;

  std::unique_ptr<Backend> backend;
  std::mutex queueing;
  Tensor memory;
};

// One loader's share of one GPU.
struct Device {
  // The workspace is allocated at once, before a framework's growing pool can take the memory.
  Device(int ordinal, int64_t workspace_bytes);

  void close();

  bool can_skim() const { return !skim_lanes_.empty(); }
  SkimLane& next_skim_lane() { return skim_lanes_[skims_++ % skim_lanes_.size()]; }

  const int ordinal;
  const std::shared_ptr<Backend> backend;
  const std::shared_ptr<DevicePool> batches;
  BufferPool pinned;

  // Held while queueing a batch, so that batches do not interleave their use of the workspace.
  std::mutex queueing;
  Tensor workspace;  // what the skim lanes leave

 private:
  std::deque<SkimLane> skim_lanes_;
  std::atomic<size_t> skims_ = 0;
};

}  // namespace stoker::device
