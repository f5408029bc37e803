#include "image/gpu/device.h"

#include <algorithm>

namespace stoker::device {
namespace {

// Freeing pinned memory stalls the whole GPU, so much of it may stay idle.
constexpr size_t kIdlePinnedBytes = size_t{1} << 30;

// A GPU has eight hardware queues by default, and further streams share them.
constexpr size_t kMostSkimLanes = 6;

PageSource pinned_pages(const std::shared_ptr<Backend>& backend) {
  return {[backend](size_t bytes) { return backend->allocate(Memory::pinned, bytes); },
          [backend](void* pages, size_t /*bytes*/) { backend->release(Memory::pinned, pages); },
          kIdlePinnedBytes};
}

}  // namespace

Device::Device(int ordinal, int64_t workspace_bytes)
    : ordinal(ordinal),
      backend(open_backend(ordinal)),
      batches(std::make_shared<DevicePool>(backend)),
      pinned(pinned_pages(backend)),
      workspace{DType::uint8, {workspace_bytes}} {
  if (workspace_bytes == 0) return;
  workspace.data = backend->allocate(Memory::device, workspace.size_in_bytes());
  workspace.owner.reset(workspace.data,
                        [owner = backend](void* data) { owner->release(Memory::device, data); });
  const size_t lanes = std::min(workspace.size_in_bytes() / 5 / SkimLane::kBytes, kMostSkimLanes);
  for (size_t i = 0; i < lanes; ++i) {
    SkimLane& lane = skim_lanes_.emplace_back();
    lane.backend = backend->open_stream();
    lane.memory = workspace;
    lane.memory.shape = {int64_t{SkimLane::kBytes}};
    workspace.data += SkimLane::kBytes;
    workspace.shape[0] -= SkimLane::kBytes;
  }
}

void Device::close() {
  batches->close();
  pinned.close();
  for (SkimLane& lane : skim_lanes_) {
    const std::lock_guard lock(lane.queueing);
    lane.memory = {};
  }
  const std::lock_guard lock(queueing);
  workspace = {};
}

}  // namespace stoker::device
