#pragma once

#include <atomic>
#include <memory>

#include "image/gpu/backend.h"

namespace stoker::device {

// While one lives, loaders get a "GPU" that runs the kernels' own code as loops on the host.
class EmulatedGpu {
 public:
  EmulatedGpu();
  EmulatedGpu(const EmulatedGpu&) = delete;
  EmulatedGpu& operator=(const EmulatedGpu&) = delete;
  ~EmulatedGpu();

  // Makes it look as if other streams had work queued that ends only when it is waited for.
  static inline std::atomic<bool> is_consumer_busy = false;
  static inline std::atomic<int> waits_for_consumer = 0;
  static inline std::atomic<int> launches = 0;
  static inline std::atomic<int> segment_launches = 0;
  static inline std::atomic<int> skimmed_files = 0;
  static inline std::atomic<int> live_allocations = 0;

 private:
  std::shared_ptr<Backend> (*real_)(int);
};

}  // namespace stoker::device
