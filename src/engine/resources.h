#pragma once

#include <memory>
#include <mutex>
#include <unordered_set>

#include "base/memory/buffer_pool.h"
#include "base/system/host_queue.h"
#include "engine/execution_plan.h"
#include "engine/read_plan.h"
#include "engine/statistics.h"

namespace stoker {

// What the threads of one loader share in order to carry out its plan.
class LoaderResources {
 public:
  explicit LoaderResources(const ExecutionPlan& own_plan);

  const ExecutionPlan& plan;
  const std::shared_ptr<HostQueue> host;               // null if no thread calls Python
  const std::unique_ptr<SeekIndexStore> seek_indexes;  // null when turned off
  const std::unique_ptr<device::Device> device;        // null for batches in host memory
  const std::unique_ptr<ReadPlan> read_plan;           // for remote shards
  BufferPool file_buffers;
  BufferPool& batch_buffers;  // pinned, if they will be uploaded
  LoaderStatistics statistics;

  Dict report();
  void close();

  // Counts a bad sample, and logs it unless it was logged before.
  void report_bad_sample(int64_t index, const std::exception_ptr& error);

 private:
  BufferPool host_batch_buffers_;
  std::mutex logged_mutex_;
  std::unordered_set<int64_t> logged_;
};

}  // namespace stoker
