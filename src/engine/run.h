#pragma once

#include <memory>
#include <mutex>
#include <unordered_set>

#include "base/memory/buffer_pool.h"
#include "base/system/host_queue.h"
#include "engine/read_plan.h"
#include "engine/statistics.h"
#include "image/codec/seek_index_store.h"
#include "image/gpu/device.h"
#include "pipeline/columns.h"

namespace stoker {

enum class OnError : uint8_t { raise, replace, mask };
std::span<const std::string_view> names(OnError);

enum class Placement : uint8_t { automatic, cpu, gpu };
std::span<const std::string_view> names(Placement);

struct LoaderOptions {
  std::optional<int> threads;
  OnError on_error = OnError::raise;
  bool channels_first = false;
  std::optional<int> prefetch;
  std::optional<int64_t> read_ahead;
  bool seek_index = true;
  int64_t seek_index_memory = kDefaultSeekIndexMemory;
  std::optional<int> cuda;
  Placement placement = Placement::automatic;
  int64_t device_workspace = device::kDefaultWorkspace;

  void declare(Parameters& parameters);
};

// What all the threads of one loader share: its decisions, which are fixed, and its resources.
struct Run {
  Run(std::shared_ptr<const PipelineSpec> pipeline, const LoaderOptions& chosen);

  const std::shared_ptr<const PipelineSpec> spec;
  const Source& source;
  const LoaderOptions options;
  const BatchSchedule schedule;
  const std::vector<ColumnSpec> columns;
  const std::vector<bool> collated;    // by field number: goes from the samples into the batch
  const std::vector<bool> wanted;      // is read from the source
  const bool gathers;                  // rows go straight from the source into the batch
  const bool has_tiny_records;         // local ones, and no op: handing one over would cost more
  const std::vector<bool> dispatched;  // by field number: the GPU writes its rows, not the CPU
  const int workers;                   // 0 when the caller does the work itself
  const int readers;                   // 0 when workers read for themselves

  const std::shared_ptr<HostQueue> host;
  const std::unique_ptr<SeekIndexStore> seek_indexes;  // null when turned off
  const std::unique_ptr<device::Device> device;        // null for batches in host memory
  const std::unique_ptr<ReadPlan> read_plan;           // for remote shards
  BufferPool file_buffers;
  BufferPool& batch_buffers;  // pinned, if they will be uploaded
  LoaderStatistics statistics;

  // Bytes of one sample, when `gathers`.
  int64_t gathered_row_bytes() const;

  // Bytes of samples that may wait for a worker. A read plan may hold as many again.
  int64_t queue_bytes() const;

  Dict report();
  void close();

  // Counts a bad sample, and logs it unless it was logged before.
  void report_bad_sample(int64_t index, const std::exception_ptr& error);

 private:
  std::vector<bool> choose_dispatched() const;
  std::unique_ptr<device::Device> open_device() const;
  int choose_workers() const;
  int choose_readers() const;
  std::unique_ptr<ReadPlan> plan_reads() const;

  BufferPool host_batch_buffers_;
  std::mutex logged_mutex_;
  std::unordered_set<int64_t> logged_;
};

}  // namespace stoker
